"""How LLVM lays values out in the memory of a 64-bit host."""

import re
from dataclasses import dataclass
from functools import lru_cache

from workbench.ir.scan import STRING, split_commas
from workbench.ir.types import integer_width

_FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_SEQUENCE = re.compile(r"(array|vector)<(\d+) ?x ?(.+)>")
_STRUCT = re.compile(rf"struct<(?:{STRING}, )?\((.*)\)>")


@dataclass(frozen=True)
class Layout:
    #: One of "int", "float", "ptr", "vector", "array" and "struct".
    kind: str
    #: The bytes that a load reads.
    size: int
    alignment: int
    #: For a scalar.
    bits: int = 0
    #: The members of a struct, or the one element type of `count` elements.
    parts: tuple["Layout", ...] = ()
    count: int = 0
    offsets: tuple[int, ...] = ()
    #: For a scalar: the builtin type of its bits. That of a pointer is i64.
    scalar: str = ""

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("array", "struct")

    @property
    def members(self) -> list[tuple[int, "Layout"]]:
        """Of an aggregate: each member with its offset."""
        if self.kind == "struct":
            return list(zip(self.offsets, self.parts, strict=True))
        return [(place * self.parts[0].stride, self.parts[0]) for place in range(self.count)]

    @property
    def stride(self) -> int:
        return _round_up(self.size, self.alignment)


@lru_cache(1024)
def layout_of(text: str) -> Layout | None:
    """None for a type that is not plain data."""
    text = text.removeprefix("!llvm.")
    if text == "ptr" or text.startswith("ptr<"):
        return Layout("ptr", 8, 8, 64, scalar="i64")
    if bits := _FLOAT_BITS.get(text) or integer_width(text):
        size = (bits + 7) // 8
        kind = "float" if text in _FLOAT_BITS else "int"
        return Layout(kind, size, min(16, _power_of_two(size)), bits, scalar=text)
    if (sequence := _SEQUENCE.fullmatch(text)) and (element := layout_of(sequence[3])):
        count = int(sequence[2])
        if sequence[1] == "array":
            return Layout("array", count * element.stride, element.alignment, 0, (element,), count)
        size = (count * element.bits + 7) // 8
        return Layout("vector", size, _power_of_two(size), 0, (element,), count)
    members = (
        [layout_of(member) for member in split_commas(found[1])] if (found := _STRUCT.fullmatch(text)) else []
    )
    return struct_of([member for member in members if member]) if members and all(members) else None


def struct_of(members: list[Layout]) -> Layout:
    offsets, end = [], 0
    for member in members:
        offsets.append(_round_up(end, member.alignment))
        end = offsets[-1] + member.stride
    alignment = max((member.alignment for member in members), default=1)
    return Layout("struct", _round_up(end, alignment), alignment, 0, tuple(members), offsets=tuple(offsets))


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _power_of_two(number: int) -> int:
    return 1 << max(0, number - 1).bit_length()
