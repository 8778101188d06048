"""The bytes behind a `!stream.resource`.

They are kept as the typed pieces that were written, so that a constant is never copied, and a float that was
computed in wide arithmetic stays wide until something reads it as another type.
"""

from dataclasses import dataclass, field

import numpy as np

from workbench.extend import (
    MARK,
    Faulted,
    Machine,
    Op,
    Scalar,
    Tensor,
    Unsupported,
    marked,
    scalar_of,
    wrapped,
)

BYTE = scalar_of("i8")


def bits_of(element: Scalar) -> int:
    """IREE gives an i1 a whole byte, and packs other small integers."""
    if element.width & (element.width - 1) or element.dtype.hasobject:
        raise Unsupported(f"keeps {element.name} in a buffer, in a layout that the interpreter does not know")
    return 8 if element.width == 1 else element.width


def bytes_for(count: int, element: Scalar) -> int:
    return (count * bits_of(element) + 7) // 8


def as_bytes(flat: Tensor, element: Scalar) -> Tensor:
    bits = bits_of(element)
    raw = np.ascontiguousarray(flat.data.astype(scalar_of(element.name).dtype, copy=False)).view(np.uint8)
    if bits >= 8:
        return Tensor(raw.view(np.int8), None if flat.marks is None else np.repeat(flat.marks, bits // 8))
    packed = np.packbits(
        np.unpackbits(raw[:, None], axis=1, count=bits, bitorder="little"), bitorder="little"
    )
    return marked(
        packed.view(np.int8), _any_mark(np.pad(flat.all_marks(), (0, -len(raw) % (8 // bits))), 8 // bits)
    )


def from_bytes(raw: Tensor, element: Scalar) -> Tensor:
    bits, data = bits_of(element), np.ascontiguousarray(raw.data).view(np.uint8)
    if bits < 8:
        cells = np.packbits(
            np.unpackbits(data, bitorder="little").reshape(-1, bits), axis=1, bitorder="little"
        )
        return marked(
            wrapped(cells.ravel().astype(element.dtype), element), np.repeat(raw.all_marks(), 8 // bits)
        )
    cells = (data & 1).astype(bool) if element.width == 1 else data.view(scalar_of(element.name).dtype)
    marks = None if raw.marks is None else _any_mark(raw.marks, bits // 8)
    return marked(cells.astype(element.dtype, copy=False), marks)


def _any_mark(marks: np.ndarray, group: int) -> np.ndarray:
    rows = marks.reshape(-1, group)
    return np.asarray(np.where(rows.max(axis=1) > 0, rows.max(axis=1), rows.min(axis=1)))


@dataclass(frozen=True)
class _Piece:
    start: int
    flat: Tensor
    #: Of whole bytes.
    element: Scalar

    @property
    def stop(self) -> int:
        return self.start + len(self.flat.data) * self.element.bytes

    def cut(self, start: int, stop: int) -> "_Piece":
        low, high = max(start, self.start) - self.start, min(stop, self.stop) - self.start
        size = self.element.bytes
        if low % size or high % size:
            return _Piece(self.start, as_bytes(self.flat, self.element), BYTE).cut(start, stop)
        return _Piece(
            self.start + low, self.flat.moved(lambda a: a[low // size : high // size]), self.element
        )


@dataclass(eq=False)
class Storage:
    maker: Op
    #: The mark of the bytes that were never written.
    blank: int
    pieces: list[_Piece] = field(default_factory=list)
    freed: Op | None = None

    def within(self, start: int, stop: int) -> list[_Piece]:
        return [piece.cut(start, stop) for piece in self.pieces if piece.start < stop and start < piece.stop]

    def replace(self, start: int, stop: int, pieces: list[_Piece]) -> None:
        kept = []
        for piece in self.pieces:
            if piece.stop <= start or stop <= piece.start:
                kept.append(piece)
                continue
            kept += [piece.cut(piece.start, start)] if piece.start < start else []
            kept += [piece.cut(stop, piece.stop)] if stop < piece.stop else []
        self.pieces = kept + pieces


@dataclass(frozen=True, eq=False)
class Resource:
    """A range of a storage."""

    storage: Storage
    start: int
    size: int

    @classmethod
    def new(cls, machine: Machine, maker: Op, size: int) -> "Resource":
        if size < 0:
            raise Faulted("undefined", f"allocates the negative size {size}")
        return cls(Storage(maker, machine.origins.uninitialised(maker)), 0, size)

    @property
    def stop(self) -> int:
        return self.start + self.size

    def range(self, offset: int, size: int) -> "Resource":
        maker, freed = self.storage.maker, self.storage.freed
        if freed:
            raise Faulted("use-after-free", "uses a resource that was deallocated", maker.id, freed.id)
        if size < 0 or (size and not 0 <= offset <= self.size - size):
            text = f"uses bytes {offset} to {offset + size} of a resource of {self.size}"
            raise Faulted("out-of-bounds", text, maker.id)
        return Resource(self.storage, self.start + offset, size)

    def copy(self, machine: Machine, maker: Op) -> "Resource":
        other = Resource.new(machine, maker, self.size)
        other.storage.blank = self.storage.blank
        other.copy_from(self)
        return other

    def copy_from(self, source: "Resource") -> None:
        target, source = self.range(0, source.size), source.range(0, source.size)
        shift = target.start - source.start
        pieces = source.storage.within(source.start, source.stop)
        self.storage.replace(
            target.start, target.stop, [_Piece(p.start + shift, p.flat, p.element) for p in pieces]
        )

    def write(self, tensor: Tensor, element: Scalar, offset: int = 0) -> None:
        flat = tensor.reshaped((-1,))
        target = self.range(offset, bytes_for(len(flat.data), element))
        if bits_of(element) < 8:
            flat, element = as_bytes(flat, element), BYTE
        self.storage.replace(target.start, target.stop, [_Piece(target.start, flat, element)])

    def fill(self, value: Tensor, element: Scalar) -> None:
        count = -(-8 * self.size // bits_of(element))
        pattern = value.spread((count,))
        if bytes_for(count, element) != self.size:
            pattern, element = as_bytes(pattern, element).moved(lambda raw: raw[: self.size]), BYTE
        self.write(pattern, element)

    def read(self, count: int, element: Scalar, offset: int = 0) -> Tensor:
        source = self.range(offset, bytes_for(count, element))
        if bits_of(element) < 8:
            return from_bytes(source.read(source.size, BYTE), element).moved(lambda cells: cells[:count])
        pieces, size = self.storage.within(source.start, source.stop), element.bytes
        if len(pieces) == 1 and pieces[0].element == element and len(pieces[0].flat.data) == count:
            return pieces[0].flat
        data, marks = np.zeros(count, element.dtype), np.full(count, self.storage.blank, MARK)
        for piece in pieces:
            low, high = (piece.start - source.start) // size, -((source.start - piece.stop) // size)
            if piece.element == element and not (piece.start - source.start) % size:
                flat = piece.flat
            elif element == BYTE:
                flat = as_bytes(piece.flat, piece.element)
            else:
                flat = from_bytes(source.read((high - low) * size, BYTE, low * size), element)
            data[low:high], marks[low:high] = flat.data, 0 if flat.marks is None else flat.marks
        return marked(data, marks)
