"""Our own lowering of the ops for which MLIR has no pass, or one that has been wrong."""

import re
from collections.abc import Callable, Sequence

from workbench.execute.jit import ml_globals
from workbench.execute.jit.builder import Builder
from workbench.ir.attributes import integer, integers
from workbench.ir.tree import Op, Value
from workbench.ir.types import element_type, is_float, shaped

# Predicates of arith.cmpi, and of arith.cmpf.
_NE, _SLT, _ULT = 1, 2, 6
_OEQ, _OGE, _OLT = 1, 3, 4
_LEAST_NORMAL = {"f16": 2.0**-14, "f64": 2.0**-1022}
_MEMORY_SPACE = re.compile(r"(memref<(?:[^<>]|<[^<>]*>)*), (?:\d+(?: : i\d+)?|#gpu\.address_space<\w+>)>")
_SIGN = re.compile(r"(?:\b|(?<=[\d?*]x))[us](?=i\d+\b)")
_ASYNC_HANDLE = re.compile(r"!async\.(?:token|group)\b")
_ASYNC_VALUE = re.compile(r"!async\.value<((?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*)>")


def _rank(value: Value) -> int:
    type_ = shaped(value.type)
    return len(type_.shape or ()) if type_ else 0


def _rounded_division(b: Builder, op: Op) -> list[Value]:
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


def _infinity(b: Builder, type_: str) -> Value:
    return b.op("arith.divf", [b.constant("1.0", type_), b.constant("0.0", type_)])


def _classify(b: Builder, op: Op) -> list[Value]:
    size = b.op("math.absf", op.operands)
    if op.name == "math.isinf":
        return [b.compare(_OEQ, size, _infinity(b, size.type))]
    least = b.constant(f"{_LEAST_NORMAL.get(element_type(size.type), 2.0**-126):.17e}", size.type)
    return [
        b.op("arith.andi", [b.compare(_OGE, size, least), b.compare(_OLT, size, _infinity(b, size.type))])
    ]


def _expm1(b: Builder, op: Op) -> list[Value]:
    """MLIR computes exp(x) - 1, which loses all digits near zero. There, x / log(exp(x)) cancels the error."""
    (x,) = op.operands
    one, power = b.constant("1.0", x.type), b.op("math.exp", [x])
    plain = b.op("arith.subf", [power, one])
    mended = b.op("arith.mulf", [plain, b.op("arith.divf", [x, b.op("math.log", [power])])])
    near_zero = b.op("arith.select", [b.compare(_OEQ, power, one), x, mended])
    return [b.op("arith.select", [b.compare(_OLT, b.op("math.absf", [x]), one), near_zero, plain])]


def _as_transfer(b: Builder, op: Op) -> list[Value]:
    """Only transfers are lowered for vectors of several dimensions."""
    reads = op.name == "vector.load"
    vector, buffer = (op.results[0], op.operands[0]) if reads else op.operands[:2]
    rank, axes = _rank(vector), [f"d{axis}" for axis in range(_rank(buffer))]
    element = element_type(vector.type)
    if 1 < rank <= len(axes) and "vector<" not in buffer.type:
        op.name, op.properties = "vector.transfer_read" if reads else "vector.transfer_write", ()
        op.operands += [b.constant("0.0" if is_float(element) else 0, element)] if reads else []
        op.attributes = {
            "in_bounds": f"[{', '.join(['true'] * rank)}]",
            "permutation_map": f"affine_map<({', '.join(axes)}) -> ({', '.join(axes[-rank:])})>",
            "operandSegmentSizes": f"array<i32: 1, {f'{len(axes)}, 1' if reads else f'1, {len(axes)}'}, 0>",
        }
    b.ops.append(op)
    return op.results


def _masked_extremum(b: Builder, op: Op) -> list[Value]:
    """MLIR fills the lanes that are masked off with the float nearest to zero, in place of an infinity."""
    inner = op.children()[0]
    kind = re.fullmatch(r"#vector\.kind<(max|min)imumf>", inner.attributes.get("kind", ""))
    if not kind or inner.name not in ("vector.reduction", "vector.multi_reduction"):
        b.ops.append(op)
        return op.results
    neutral = _infinity(b, inner.operands[0].type)
    neutral = b.op("arith.negf", [neutral]) if kind[1] == "max" else neutral
    inner.operands[0] = b.op("arith.select", [op.operands[0], inner.operands[0], neutral])
    b.ops.append(inner)
    return inner.results


def _tiling(op: Op, rank: int) -> tuple[list[int], list[int]]:
    order = integers(op.attributes.get("outer_dims_perm", "[]")) or list(range(rank))
    return order, integers(op.attributes["inner_dims_pos"])


def _pack(b: Builder, op: Op) -> list[Value]:
    source, target = op.operands[:2]
    rank, padded = _rank(source), integers(op.attributes["operandSegmentSizes"])[2]
    order, tiled = _tiling(op, rank)
    tiles = [b.dim(target, rank + number) for number in range(len(tiled))]
    sizes = [b.dim(source, axis) for axis in tiled]

    def element(b: Builder, _: Value) -> Value:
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


def _unpack(b: Builder, op: Op) -> list[Value]:
    source, target = op.operands[:2]
    rank = _rank(target)
    order, tiled = _tiling(op, rank)
    tiles = {axis: b.dim(source, rank + number) for number, axis in enumerate(tiled)}

    def element(b: Builder, _: Value) -> Value:
        at = b.position(rank)
        outer = [
            b.op("arith.divui", [at[axis], tiles[axis]]) if axis in tiles else at[axis] for axis in order
        ]
        inner = [b.op("arith.remui", [at[axis], tiles[axis]]) for axis in tiled]
        return b.op("tensor.extract", [source, *outer, *inner], element_type(source.type))

    return [b.generic([target], [range(rank)], element)]


def _softmax(b: Builder, op: Op) -> list[Value]:
    source, target = op.operands
    type_, every = shaped(source.type), range(_rank(source))
    assert type_ and type_.shape
    shape, element = type_.shape, type_.element
    rest = [axis for axis in every if axis != integer(op.attributes["dimension"])]
    sizes = "".join(f"{'?' if shape[axis] is None else shape[axis]}x" for axis in rest)

    def reduced(values: Value, combiner: str, start: Callable[[Builder], Value]) -> Value:
        dynamic = [b.dim(source, axis) for axis in rest if shape[axis] is None]
        empty = b.op("tensor.empty", dynamic, f"tensor<{sizes}{element}>")
        filled = b.generic([empty], [range(len(rest))], lambda b, _: start(b))
        return b.generic([values, filled], [every, rest], lambda b, *pair: b.op(combiner, pair))

    peak = reduced(source, "arith.maximumf", lambda b: b.op("arith.negf", [_infinity(b, element)]))
    powers = b.generic(
        [source, peak, target],
        [every, rest, every],
        lambda b, x, top, _: b.op("math.exp", [b.op("arith.subf", [x, top])]),
    )
    total = reduced(powers, "arith.addf", lambda b: b.constant("0.0", element))
    return [
        b.generic([total, powers], [rest, every], lambda b, below, above: b.op("arith.divf", [above, below]))
    ]


def _execute_now(b: Builder, op: Op) -> list[Value]:
    """A task may run at once, since all that it waits for has. Tokens and groups become numbers."""
    body = op.regions[0].blocks[0]
    b.replaced.update(zip(body.arguments, op.operands[len(op.operands) - len(body.arguments) :], strict=True))
    b.ops += body.ops[:-1]
    return [b.constant(0), *body.ops[-1].operands]


def _restricted(b: Builder, op: Op) -> list[Value]:
    """Bufferization refuses the very casts that it leaves at the borders of functions, unless they say this."""
    op.attributes.setdefault("restrict", "unit")
    b.ops.append(op)
    return op.results


_Rule = Callable[[Builder, Op], list[Value]]

_ML_LOADS: dict[str, _Rule] = dict.fromkeys(
    ("ml_program.global_load", "ml_program.global_load_const"), ml_globals.load
)
_ON_TENSORS: dict[str, _Rule] = {
    **_ML_LOADS,
    **dict.fromkeys(("linalg.pack", "tensor.pack"), _pack),
    **dict.fromkeys(("linalg.unpack", "tensor.unpack"), _unpack),
    "tensor.bitcast": lambda b, op: [b.op("arith.bitcast", op.operands, op.results[0].type)],
    "linalg.softmax": _softmax,
    "bufferization.to_tensor": _restricted,
}
_ON_OTHERS: dict[str, _Rule] = {
    **_ML_LOADS,
    "ml_program.global": ml_globals.define,
    "ml_program.global_store": ml_globals.store,
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"), _rounded_division),
    **dict.fromkeys(("math.isinf", "math.isnormal"), _classify),
    "math.clampf": lambda b, op: [
        b.op("arith.maximumf", [b.op("arith.minimumf", op.operands[::2]), op.operands[1]])
    ],
    "vector.mask": _masked_extremum,
    "math.expm1": _expm1,
    **dict.fromkeys(("vector.load", "vector.store"), _as_transfer),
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
    if all(op.dialect != "llvm" for op in ops):  # The host has one memory, and MLIR cannot free from others.
        _retype(ops, lambda text: _MEMORY_SPACE.sub(r"\1>", text) if "memref<" in text else text)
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
                builder = Builder(op.location)
                pairs = zip(op.results, rule(builder, op), strict=True)
                replaced.update((old, new) for old, new in pairs if old is not new)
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
        for key in op.attributes.keys() & {"function_type", "type"}:
            op.attributes[key] = erased(op.attributes[key])
