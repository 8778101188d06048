"""The large constants and the strings of MLIR bytecode, without MLIR."""

from collections.abc import Iterator, Mapping

_STRINGS, _DIALECTS, _RESOURCES, _RESOURCE_OFFSETS = 0, 1, 5, 6
_BLOB = 0


class _Reader:
    """Positions count from the start of the file, since padding does."""

    def __init__(self, data: memoryview, position: int, end: int) -> None:
        self.data, self.position, self.end = data, position, end

    def take(self, count: int) -> "_Reader":
        if not 0 <= count <= self.end - self.position:
            raise ValueError("the bytecode ends early")
        self.position += count
        return _Reader(self.data, self.position - count, self.position)

    @property
    def rest(self) -> memoryview:
        return self.data[self.position : self.end]

    def byte(self) -> int:
        return self.take(1).rest[0]

    def number(self) -> int:
        """The trailing zeros of its first byte count the bytes that follow."""
        first = self.byte()
        more = (first & -first).bit_length() - 1 if first else 8
        following = int.from_bytes(self.take(more).rest, "little")
        return (first | following << 8) >> (more + 1) if first else following

    def align(self, alignment: int) -> None:
        self.take(-self.position % max(alignment, 1))


def resources(bytecode: bytes) -> list[tuple[str, int, memoryview]]:
    """The name, alignment and data of each `dense_resource`. None of a damaged file: MLIR says what is wrong."""
    try:
        return list(_resources(bytecode))
    except (ValueError, LookupError):
        return []


def with_strings(bytecode: bytes, changes: Mapping[str, str]) -> bytes:
    """MLIR writes the strings after all that is aligned, so their section may change its size."""
    section = _sections(bytecode)[1][_STRINGS]
    start = section.position - len(_number(len(section.rest)))  # Its length stands before it.
    encoded = {old.encode(): new.encode() for old, new in changes.items()}
    strings = [encoded.get(old, old) + b"\0" for old in _strings(section)]
    table = b"".join([_number(len(strings)), *(_number(len(s)) for s in reversed(strings)), *strings])
    whole = memoryview(bytecode)
    return b"".join([whole[:start], _number(len(table)), table, whole[section.end :]])


def _number(value: int) -> bytes:
    more = max(value.bit_length() - 1, 0) // 7
    return ((2 * value + 1) << more).to_bytes(more + 1, "little")


def _sections(bytecode: bytes) -> tuple[int, dict[int, _Reader]]:
    """The version of the format, and each section by its kind."""
    file = _Reader(memoryview(bytecode), 4, len(bytecode))
    version = file.number()
    file.position = bytecode.index(b"\0", file.position) + 1  # After the name of its producer.
    sections = {}
    while file.rest:
        kind, length = file.byte(), file.number()
        if kind & 0x80:
            file.align(file.number())
        sections[kind & 0x7F] = file.take(length)
    return version, sections


def _resources(bytecode: bytes) -> Iterator[tuple[str, int, memoryview]]:
    version, sections = _sections(bytecode)
    strings = [string.decode(errors="replace") for string in _strings(sections[_STRINGS])]
    dialects = list(_dialects(sections[_DIALECTS], version))
    index, content = sections[_RESOURCE_OFFSETS], sections[_RESOURCES]
    external = index.number()
    while index.rest:
        owner, external = index.number(), external - 1
        is_builtin = external < 0 and strings[dialects[owner]] == "builtin"
        for _ in range(index.number()):
            name, entry, kind = strings[index.number()], content.take(index.number()), index.byte()
            if is_builtin and kind == _BLOB and entry.rest:
                alignment, size = entry.number(), entry.number()
                entry.align(alignment)
                yield name, alignment, entry.take(size).rest


def _strings(section: _Reader) -> list[bytes]:
    lengths = [section.number() for _ in range(section.number())]
    return [bytes(section.take(length).rest[:-1]) for length in reversed(lengths)]


def _dialects(section: _Reader, version: int) -> Iterator[int]:
    """The string that names each."""
    for _ in range(section.number()):
        name = section.number()
        if version and name & 1:  # A section with the dialect's own version follows.
            section.byte()
            section.take(section.number())
        yield name >> 1 if version else name
