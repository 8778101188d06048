"""Our own lowering of the ops for which MLIR has no pass, or one that has been wrong."""

import re
from collections.abc import Callable, Sequence

from workbench.ir.attributes import integer, integers
from workbench.ir.tree import Block, Op, Region, Value
from workbench.ir.types import element_type, shaped

_NE, _SLT, _ULT = 1, 2, 6
_SIGN = re.compile(r"(?:\b|(?<=[\d?*]x))[us](?=i\d+\b)")
_ASYNC_HANDLE = re.compile(r"!async\.(?:token|group)\b")
_ASYNC_VALUE = re.compile(r"!async\.value<((?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*)>")


class _Builder:
    """Makes the ops that replace one op. They all get its location."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.ops: list[Op] = []
        self.replaced: dict[Value, Value] = {}

    def op(self, name: str, operands: Sequence[Value], type_: str | None = None, **attributes: str) -> Value:
        """An op with one result, by default of the type of its last operand."""
        op = Op(name, operands=list(operands), attributes=attributes, location=self.location)
        op.results = [Value("", type_ or operands[-1].type, op)]
        self.ops.append(op)
        return op.results[0]

    def constant(self, value: int | str, type_: str = "index") -> Value:
        literal = f"dense<{value}>" if shaped(type_) else str(value)
        return self.op("arith.constant", [], type_, value=f"{literal} : {type_}")

    def compare(self, predicate: int, left: Value, right: Value) -> Value:
        type_ = re.sub(r"(?:i\d+|index)(?=>?$)", "i1", left.type)
        return self.op("arith.cmpi", [left, right], type_, predicate=f"{predicate} : i64")

    def dim(self, tensor: Value, axis: int) -> Value:
        return self.op("tensor.dim", [tensor, self.constant(axis)], "index")

    def position(self, rank: int) -> list[Value]:
        return [self.op("linalg.index", [], "index", dim=f"{axis} : i64") for axis in range(rank)]

    def generic(
        self,
        operands: Sequence[Value],
        axes: Sequence[Sequence[int]],
        body: Callable[..., Value],
    ) -> Value:
        """A linalg.generic whose last operand is its output. `axes` are the loops that index each operand."""
        loops = range(max(map(len, axes)))
        names = ", ".join(f"d{loop}" for loop in loops)
        maps = (f"affine_map<({names}) -> ({', '.join(f'd{axis}' for axis in each)})>" for each in axes)
        kinds = (
            f"#linalg.iterator_type<{'parallel' if loop in axes[-1] else 'reduction'}>" for loop in loops
        )
        inner, block = (
            _Builder(self.location),
            Block([Value("", element_type(each.type)) for each in operands]),
        )
        yielded = body(inner, *block.arguments)
        block.ops = [*inner.ops, Op("linalg.yield", operands=[yielded], location=self.location)]
        result = self.op(
            "linalg.generic",
            operands,
            indexing_maps=f"[{', '.join(maps)}]",
            iterator_types=f"[{', '.join(kinds)}]",
            operandSegmentSizes=f"array<i32: {len(operands) - 1}, 1>",
        )
        self.ops[-1].regions = [Region([block])]
        return result


def _rank(value: Value) -> int:
    type_ = shaped(value.type)
    return len(type_.shape or ()) if type_ else 0


def _rounded_division(b: _Builder, op: Op) -> list[Value]:
    """Truncate, then step away if there is a remainder on the side that the op rounds to."""
    left, right = op.operands
    zero, one = b.constant(0, left.type), b.constant(1, left.type)
    sign = "ui" if op.name.endswith("ui") else "si"
    quotient = b.op(f"arith.div{sign}", [left, right])
    inexact = b.compare(_NE, b.op(f"arith.rem{sign}", [left, right]), zero)
    if sign == "si":
        negative = b.compare(_SLT, b.op("arith.xori", [left, right]), zero)
        step = [one, zero] if "floor" in op.name else [zero, one]
        one = b.op("arith.select", [negative, *step])
    return [
        b.op(
            "arith.subi" if "floor" in op.name else "arith.addi",
            [quotient, b.op("arith.select", [inexact, one, zero])],
        )
    ]


def _tiling(op: Op, rank: int) -> tuple[list[int], list[int]]:
    order = integers(op.attributes.get("outer_dims_perm", "[]")) or list(range(rank))
    return order, integers(op.attributes["inner_dims_pos"])


def _pack(b: _Builder, op: Op) -> list[Value]:
    source, target = op.operands[:2]
    rank, padded = _rank(source), integers(op.attributes["operandSegmentSizes"])[2]
    order, tiled = _tiling(op, rank)
    tiles = [b.dim(target, rank + number) for number in range(len(tiled))]
    sizes = [b.dim(source, axis) for axis in tiled]

    def element(b: _Builder, _: Value) -> Value:
        at = b.position(_rank(target))
        index, inside = [at[order.index(axis)] for axis in range(rank)], b.constant(1, "i1")
        for number, axis in enumerate(tiled):
            index[axis] = b.op(
                "arith.addi", [b.op("arith.muli", [index[axis], tiles[number]]), at[rank + number]]
            )
            if padded:
                fits = b.compare(_ULT, index[axis], sizes[number])
                inside = b.op("arith.andi", [inside, fits])
                index[axis] = b.op("arith.select", [fits, index[axis], b.constant(0)])
        value = b.op("tensor.extract", [source, *index], element_type(source.type))
        return b.op("arith.select", [inside, value, op.operands[2]]) if padded else value

    return [b.generic([target], [range(_rank(target))], element)]


def _unpack(b: _Builder, op: Op) -> list[Value]:
    source, target = op.operands[:2]
    rank = _rank(target)
    order, tiled = _tiling(op, rank)
    tiles = {axis: b.dim(source, rank + number) for number, axis in enumerate(tiled)}

    def element(b: _Builder, _: Value) -> Value:
        at = b.position(rank)
        outer = [
            b.op("arith.divui", [at[axis], tiles[axis]]) if axis in tiles else at[axis] for axis in order
        ]
        inner = [b.op("arith.remui", [at[axis], tiles[axis]]) for axis in tiled]
        return b.op("tensor.extract", [source, *outer, *inner], element_type(source.type))

    return [b.generic([target], [range(rank)], element)]


def _softmax(b: _Builder, op: Op) -> list[Value]:
    source, target = op.operands
    type_, every = shaped(source.type), range(_rank(source))
    assert type_ and type_.shape
    shape, element = type_.shape, type_.element
    rest = [axis for axis in every if axis != integer(op.attributes["dimension"])]
    sizes = "".join(f"{'?' if shape[axis] is None else shape[axis]}x" for axis in rest)

    def reduced(values: Value, combiner: str, start: Callable[[_Builder], Value]) -> Value:
        dynamic = [b.dim(source, axis) for axis in rest if shape[axis] is None]
        empty = b.op("tensor.empty", dynamic, f"tensor<{sizes}{element}>")
        filled = b.generic([empty], [range(len(rest))], lambda b, _: start(b))
        return b.generic([values, filled], [every, rest], lambda b, *pair: b.op(combiner, pair))

    def minus_infinity(b: _Builder) -> Value:
        return b.op("arith.divf", [b.constant("-1.0", element), b.constant("0.0", element)])

    peak = reduced(source, "arith.maximumf", minus_infinity)
    powers = b.generic(
        [source, peak, target],
        [every, rest, every],
        lambda b, x, top, _: b.op("math.exp", [b.op("arith.subf", [x, top])]),
    )
    total = reduced(powers, "arith.addf", lambda b: b.constant("0.0", element))
    return [
        b.generic([total, powers], [rest, every], lambda b, below, above: b.op("arith.divf", [above, below]))
    ]


def _execute_now(b: _Builder, op: Op) -> list[Value]:
    """A task may run at once, since all that it waits for has. Tokens and groups become numbers."""
    body = op.regions[0].blocks[0]
    b.replaced.update(zip(body.arguments, op.operands[len(op.operands) - len(body.arguments) :], strict=True))
    b.ops += body.ops[:-1]
    return [b.constant(0), *body.ops[-1].operands]


_Rule = Callable[[_Builder, Op], list[Value]]

_ON_TENSORS: dict[str, _Rule] = {
    **dict.fromkeys(("linalg.pack", "tensor.pack"), _pack),
    **dict.fromkeys(("linalg.unpack", "tensor.unpack"), _unpack),
    "linalg.softmax": _softmax,
}
_ON_OTHERS: dict[str, _Rule] = {
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"), _rounded_division),
    "async.execute": _execute_now,
    "async.await": lambda _, op: op.operands[: len(op.results)],
    "async.await_all": lambda *_: [],
    **dict.fromkeys(("async.create_group", "async.add_to_group"), lambda b, _: [b.constant(0)]),
    "async.runtime.num_worker_threads": lambda b, _: [b.constant(1)],
}


def rewrite(module: Op) -> None:
    """Edit a private tree in place."""
    ops = list(module.walk())
    if any(op.dialect == "async" for op in ops):
        _retype(ops, lambda text: _ASYNC_VALUE.sub(r"\1", _ASYNC_HANDLE.sub("index", text)))
    _erase_signs(ops)
    replaced: dict[Value, Value] = {}
    # Inner ops come first, since a rule may move them.
    for block in (block for op in reversed(ops) for region in op.regions for block in region.blocks):
        rewritten = []
        for op in block.ops:
            on_tensors = op.name != "async.await" and any(
                value.type.startswith("tensor<") for value in op.results[:1]
            )
            if _is_idle_cast(op):
                replaced[op.results[0]] = op.operands[0]
            elif rule := (_ON_TENSORS if on_tensors else _ON_OTHERS).get(op.name):
                builder = _Builder(op.location)
                replaced.update(zip(op.results, rule(builder, op), strict=True))
                replaced.update(builder.replaced)
                rewritten += builder.ops
            else:
                rewritten.append(op)
        block.ops = rewritten
    for op in module.walk() if replaced else ():
        for position, value in enumerate(op.operands):
            while value in replaced:
                value = op.operands[position] = replaced[value]


def _is_idle_cast(op: Op) -> bool:
    is_cast = op.name == "builtin.unrealized_conversion_cast" and len(op.operands) == len(op.results) == 1
    return is_cast and op.operands[0].type == op.results[0].type


def _erase_signs(ops: Sequence[Op]) -> None:
    """Frontends leave casts between unsigned and signless tensors, which cannot be bufferized."""
    casts = [op for op in ops if op.name == "builtin.unrealized_conversion_cast"]
    if not any(op.dialect in ("stablehlo", "chlo", "tosa") for op in ops) and any(
        value.type.startswith("tensor<") and _SIGN.search(value.type)
        for op in casts
        for value in op.operands + op.results
    ):
        _retype(ops, lambda text: _SIGN.sub("", text))


def _retype(ops: Sequence[Op], erased: Callable[[str], str]) -> None:
    for op in ops:
        arguments = [value for region in op.regions for block in region.blocks for value in block.arguments]
        for value in op.results + arguments:
            value.type = erased(value.type)
        if "function_type" in op.attributes:
            op.attributes["function_type"] = erased(op.attributes["function_type"])
