"""Turns the globals of ml_program into those of memref, which every toolchain can lower."""

from workbench.execute.jit.builder import Builder
from workbench.ir.tree import Op, Value
from workbench.ir.types import element_type, shaped


def _shape(type_: str) -> tuple[int, ...] | None:
    """None for a type that a memref.global cannot hold."""
    parts = shaped(type_)
    if parts is None:
        return None if type_.startswith("!") else ()
    if parts.kind != "tensor" or parts.shape is None or None in parts.shape or parts.extras:
        return None
    return tuple(size or 0 for size in parts.shape)


def _memref(type_: str) -> str:
    return "memref" + type_.removeprefix("tensor") if shaped(type_) else f"memref<{type_}>"


def define(b: Builder, op: Op) -> list[Value]:
    type_, value = op.attributes["type"], op.attributes.get("value", "unit")
    if _shape(type_) is not None and not value.startswith("#"):
        if value != "unit" and not shaped(type_):
            value = f"dense<{value.partition(' : ')[0]}> : tensor<{type_}>"
        op.name, op.properties = "memref.global", ()
        op.attributes = {
            "sym_name": op.attributes["sym_name"],
            "sym_visibility": '"private"',
            "type": _memref(type_),
            "initial_value": value,
        }
    b.ops.append(op)
    return []


def load(b: Builder, op: Op) -> list[Value]:
    """A copy, since a later store must not change the tensor."""
    type_ = op.results[0].type
    if (shape := _shape(type_)) is None:
        b.ops.append(op)
        return op.results
    buffer = b.op("memref.get_global", [], _memref(type_), name=op.attributes["global"])

    def element(b: Builder, *_: Value) -> Value:
        return b.op("memref.load", [buffer, *b.position(len(shape))], element_type(type_))

    if not shaped(type_):
        return [element(b)]
    return [b.generic([b.op("tensor.empty", [], type_)], [range(len(shape))], element)]


def store(b: Builder, op: Op) -> list[Value]:
    (value,) = op.operands
    if (shape := _shape(value.type)) is None:
        b.ops.append(op)
        return []
    buffer = b.op("memref.get_global", [], _memref(value.type), name=op.attributes["global"])
    inner, indices = Builder(op.location), [Value("", "index") for _ in shape]
    if shaped(value.type):
        value = inner.op("tensor.extract", [value, *indices], element_type(value.type))
    inner.ops.append(Op("memref.store", operands=[value, buffer, *indices], location=op.location))
    b.loops([b.constant(size) for size in shape], indices, inner.ops)
    return []
