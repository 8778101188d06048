"""LLVM's types. A struct or an array is a tuple of its members, and a pointer is its address."""

from collections.abc import Callable
from typing import Any

from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.values.model import Scalar, scalar_of
from workbench.execute.llvm_types import Layout, layout_of

_MAX_MEMBERS = 1 << 16


def is_aggregate(type_: str) -> bool:
    return type_.startswith(("!llvm.struct<", "!llvm.array<"))


def llvm_layout(type_: str) -> Layout:
    layout = layout_of(type_)
    if layout is None:
        raise Unsupported(f"uses the type {type_[:80]}, which the interpreter does not know")
    return layout


def uniform(layout: Layout, leaf: Callable[[Layout], Any]) -> Any:
    """The LLVM value in which each scalar or vector is what `leaf` gives for its type."""
    if layout.count > _MAX_MEMBERS:
        raise Unsupported(f"holds an array of {layout.count:,} members in one value")
    if layout.kind == "array":
        return (uniform(layout.parts[0], leaf),) * layout.count
    return tuple(uniform(part, leaf) for part in layout.parts) if layout.kind == "struct" else leaf(layout)


def lanes_of(layout: Layout, widen: bool) -> tuple[tuple[int, ...], Scalar]:
    """The shape and element type of a scalar or a vector of LLVM."""
    if layout.kind == "vector":
        return (layout.count,), scalar_of(layout.parts[0].scalar, widen)
    return (), scalar_of(layout.scalar, widen)


def leaves(value: Any) -> list[Any]:
    """The scalars and vectors in a value, in order."""
    return [leaf for member in value for leaf in leaves(member)] if type(value) is tuple else [value]


def assembled(layout: Layout, leaf: Callable[[int, Layout], Any], offset: int = 0) -> Any:
    """The value in which each scalar or vector, in order, is what `leaf` gives for its offset and type."""
    if not layout.is_aggregate:
        return leaf(offset, layout)
    return tuple(assembled(member, leaf, offset + at) for at, member in layout.members)


def leaf_layouts(layout: Layout) -> list[tuple[int, Layout]]:
    """The offset and type of each of `leaves`."""
    if not layout.is_aggregate:
        return [(0, layout)]
    return [(at + offset, leaf) for at, member in layout.members for offset, leaf in leaf_layouts(member)]


def innermost(layout: Layout) -> Layout:
    """The first scalar in a type."""
    return innermost(layout.parts[0]) if layout.parts else layout
