"""What a manifest names but does not hold: the input, stage text, constants and arrays."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench.ir.attributes import Array
from workbench.ir.constants import INLINE_LIMIT, Blob, Constants, references
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir.spans import Span
from workbench.replay.archive import ArchiveReader, ArchiveWriter, Damaged, checksum
from workbench.replay.folders import saved_bytecode, saved_ir
from workbench.toolchain.model import Source
from workbench.trace.model import Trace

_DTYPE = re.compile(
    r"bool|u?int(?:8|16|32|64)|float(?:16|32|64)|complex(?:64|128)|bfloat16|float8_e\dm\d[a-z]*"
)
#: A resource's hex string begins with its alignment.
_ALIGNMENT_DIGITS = 8
#: Bytes as they are, or as hex digits in upper or lower case.
Encoding = Literal["raw", "HEX", "hex"]


@dataclass(frozen=True)
class StoredArray:
    dtype: str
    shape: tuple[int, ...]
    data: str


@dataclass(frozen=True)
class StoredConstant:
    name: str
    data: str
    alignment: int = 1


@dataclass(frozen=True)
class StoredModule:
    text: str
    generic: str | None = None
    spans: str | None = None


@dataclass(frozen=True)
class Cut:
    """Constant data that was cut out of the input, and goes back in at the byte `offset` of what is left."""

    offset: int
    data: str
    encoding: Encoding


@dataclass(frozen=True)
class StoredInput:
    name: str
    file: str
    bytecode: bool = False
    cuts: tuple[Cut, ...] = ()


class StoreWriter:
    def __init__(self, archive: ArchiveWriter, trace: Trace) -> None:
        self._archive = archive
        self._modules: dict[Snapshot, StoredModule] = {}
        self._named: dict[str, Blob] = {}
        for stage in trace.stages:
            if stage.ir and stage.ir not in self._modules:
                self._modules[stage.ir] = self._add_module(stage.ir, f"stages/{stage.index:04}")
        self._first = first = trace.stages[0].ir
        self._blobs = (
            [first.constants[n] for n in references(first.text) if n in first.constants] if first else []
        )

    def _add_module(self, ir: Snapshot, stem: str) -> StoredModule:
        text, structure = ir.text, ir.structure
        for name in references(text) + references(structure.generic if structure else ""):
            if name in ir.constants:
                self._named[name] = ir.constants[name]

        def add(suffix: str, content: str) -> str:
            return self._archive.add(f"{stem}.{suffix}", saved_ir(content).encode(errors="replace"))

        if not structure:
            return StoredModule(add("mlir", text))
        spans = json.dumps([(op, *span) for op, span in structure.spans.items()], separators=(",", ":"))
        return StoredModule(
            add("mlir", text), add("generic.mlir", structure.generic), add("spans.json", spans)
        )

    def array(self, array: Array) -> StoredArray:
        array = np.asarray(array)
        little = array.astype(array.dtype.newbyteorder("<"), copy=False) if array.dtype.kind != "V" else array
        return StoredArray(array.dtype.name, array.shape, self._archive.add_data(little.tobytes()))

    def module(self, ir: Snapshot) -> StoredModule:
        if ir not in self._modules:  # It is no stage of the trace.
            self._modules[ir] = self._add_module(ir, f"modules/{len(self._modules):04}")
        return self._modules[ir]

    def constants(self) -> tuple[StoredConstant, ...]:
        """Those that some stage names."""
        return tuple(
            StoredConstant(name, self._archive.add_data(blob.read()), blob.alignment)
            for name, blob in self._named.items()
        )

    def input(self, source: Source) -> StoredInput:
        is_text = isinstance(source.data, str)
        data = source.data.encode(errors="replace") if isinstance(source.data, str) else source.data
        if not is_text and self._first and self._first.structure:
            data = saved_bytecode(data, self._first.structure.generic)
        kept, cuts, position = bytearray(), [], 0

        def piece(start: int, end: int) -> bytes:
            return saved_ir(data[start:end].decode()).encode() if is_text else data[start:end]

        for start, end, raw, encoding in self._in_text(data) if is_text else self._in_bytecode(data):
            if start >= position:
                kept += piece(position, start)
                cuts.append(Cut(len(kept), self._archive.add_data(raw), encoding))
                position = end
        file = self._archive.add(
            "input.mlir" if is_text else "input.mlirbc", bytes(kept) + piece(position, len(data))
        )
        return StoredInput(source.name, file, not is_text, tuple(cuts))

    def _in_text(self, data: bytes) -> Iterator[tuple[int, int, bytes, Encoding]]:
        digests, end = {blob.digest for blob in self._blobs}, 0
        while (start := data.find(b'"0x', end) + 3) >= 3 and (end := data.find(b'"', start)) >= 0:
            if end - start <= 2 * INLINE_LIMIT:
                continue
            digits = data[start:end].decode(errors="replace")
            try:
                raw = bytes.fromhex(digits)
            except ValueError:
                continue
            if checksum(raw[_ALIGNMENT_DIGITS // 2 :])[:32] in digests:
                start, raw, digits = (
                    start + _ALIGNMENT_DIGITS,
                    raw[_ALIGNMENT_DIGITS // 2 :],
                    digits[_ALIGNMENT_DIGITS:],
                )
            lower = raw.hex()
            if digits in (lower, lower.upper()):
                yield start, end, raw, "hex" if digits == lower else "HEX"

    def _in_bytecode(self, data: bytes) -> list[tuple[int, int, bytes, Encoding]]:
        found: list[tuple[int, int, bytes, Encoding]] = []
        position = 0
        for blob in {blob.digest: blob for blob in self._blobs if blob.size > INLINE_LIMIT}.values():
            raw = blob.read()
            # They mostly come in the order of the file.
            if (start := data.find(raw, position)) >= 0 or (start := data.find(raw)) >= 0:
                position = start + len(raw)
                found.append((start, position, raw, "raw"))
        return sorted(found)


class StoreReader:
    """Each member is unpacked once, however often the manifest names it."""

    def __init__(self, archive: ArchiveReader) -> None:
        self._archive = archive
        self._constants = Constants()
        self._members: dict[str, bytes] = {}
        self._texts: dict[str, str] = {}
        self._modules: dict[StoredModule, Snapshot] = {}
        self._spans: dict[str, dict[int, Span]] = {}

    def _read(self, name: str) -> bytes:
        if name not in self._members:
            self._members[name] = self._archive.read(name)
        return self._members[name]

    def _text(self, name: str) -> str:
        if name not in self._texts:
            self._texts[name] = self._archive.read(name).decode(errors="replace")
        return self._texts[name]

    def add_constant(self, stored: StoredConstant) -> None:
        self._constants.add(self._read(stored.data), stored.name, stored.alignment)

    def array(self, stored: StoredArray) -> Array:
        import ml_dtypes

        try:
            if not _DTYPE.fullmatch(stored.dtype):
                raise TypeError
            dtype = np.dtype(getattr(ml_dtypes, stored.dtype, stored.dtype))
        except TypeError:
            raise Damaged(
                f"an array has the type {stored.dtype[:40]!r}, which is not one of plain numbers"
            ) from None
        data = self._read(stored.data)
        try:
            if len(data) != math.prod(stored.shape[:65]) * dtype.itemsize:
                raise ValueError
            stored_as = dtype.newbyteorder("<") if dtype.kind != "V" else dtype
            return np.frombuffer(data, stored_as).reshape(stored.shape).astype(dtype, copy=False)
        except ValueError:
            raise Damaged(
                f"{stored.data} does not hold an array of the shape that the manifest gives"
            ) from None

    def module(self, stored: StoredModule) -> Snapshot:
        if stored not in self._modules:
            structure = None
            if stored.generic:
                structure = Structure(self._text(stored.generic), self._read_spans(stored.spans))
            self._modules[stored] = Snapshot(self._text(stored.text), self._constants, lambda: structure)
        return self._modules[stored]

    def _read_spans(self, name: str | None) -> dict[int, Span]:
        if name and name not in self._spans:
            try:
                spans = {op: (first, last) for op, first, last in json.loads(self._archive.read(name))}
                if not all(type(n) is int and n >= 0 for op, span in spans.items() for n in (op, *span)):
                    raise ValueError
            except (ValueError, TypeError, RecursionError):
                raise Damaged(f"{name} is not a list of [op, first line, last line]") from None
            self._spans[name] = spans
        return self._spans[name] if name else {}

    def input(self, stored: StoredInput) -> Source:
        kept, pieces, position = self._read(stored.file), [], 0
        if sum(len(self._read(cut.data)) for cut in stored.cuts) > self._archive.limit:
            raise Damaged("its input, with the constants put back, is over the limit of the unpacked size")
        for cut in stored.cuts:
            if not position <= cut.offset <= len(kept):
                raise Damaged("the cuts of its input are out of order")
            raw = self._read(cut.data)
            digits = "" if cut.encoding == "raw" else raw.hex()
            piece = (digits.upper() if cut.encoding == "HEX" else digits).encode() or raw
            pieces += [kept[position : cut.offset], piece]
            position = cut.offset
        data = b"".join([*pieces, kept[position:]])
        return Source(data if stored.bytecode else data.decode(errors="replace"), stored.name)
