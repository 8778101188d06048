"""Each elementwise op, on the edge values of each type: in lanes, as scalars, and compiled."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.execute.interpreter.harness import Results, jit, run
from workbench.execute.interpreter import interpret
from workbench.execute.interpreter.values.floats import directed, from_integers, fused, rounded
from workbench.execute.interpreter.values.model import scalar_of
from workbench.ir.types import dtype_of, integer_width

ODD_WIDTHS = {"i5": "i8", "i37": "i64"}
INTEGER_OPS = "addi subi muli andi ori xori maxsi minsi maxui minui shli shrsi shrui"
DIVISIONS = "divsi divui remsi remui ceildivsi ceildivui floordivsi"
FLOAT_OPS = (
    "arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf arith.minimumf math.copysign"
)
EXACT_FUNCTIONS = "arith.negf math.absf math.ceil math.floor math.round math.roundeven math.trunc math.sqrt"
FUNCTIONS = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh erf erfc cbrt rsqrt"


def edge_values(type_):
    random = np.random.default_rng(1)
    if width := integer_width(type_):
        half = 1 << (width - 1)
        values = [
            0,
            1,
            2,
            3,
            -1,
            -2,
            -7,
            width - 1,
            width,
            half - 1,
            -half,
            1 - half,
            *random.integers(-half, half, 4).tolist(),
        ]
        return np.array([(value + half) % (2 * half) - half for value in values]).astype(dtype_of(type_))
    values = [
        0.0,
        -0.0,
        1,
        -1,
        0.5,
        -0.5,
        2.5,
        -3.5,
        0.1,
        3,
        255.9,
        6e-8,
        65504,
        3e38,
        np.inf,
        -np.inf,
        np.nan,
    ]
    with np.errstate(over="ignore"):
        return np.array([*values, *random.normal(0, 9, 3)]).astype(dtype_of(type_))


def integer_bodies(t):
    """Each is the type of %r, and ops that make it from %a and %b."""
    width = integer_width(t)
    bodies = [(t, f"%r = arith.{name} %a, %b : {t}") for name in INTEGER_OPS.split()]
    bodies += [
        (t, f"%r = arith.{name} %a, %b overflow<{flag}> : {t}")
        for name in ("addi", "subi", "muli", "shli")
        for flag in ("nsw", "nuw")
    ]
    bodies += [
        ("i1", f"%r = arith.cmpi {name}, %a, %b : {t}")
        for name in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
    ]
    bodies += [(t, f"%r = math.{name} %a : {t}") for name in ("absi", "ctlz", "cttz", "ctpop")]
    bodies += [(t, f"%l, %r = arith.{name}_extended %a, %b : {t}") for name in ("mulsi", "mului")]
    bodies += [("i1", f"%l, %r = arith.addui_extended %a, %b : {t}, i1")]
    bodies += [
        (to, f"%r = arith.{name} %a : {t} to {to}")
        for name in ("sitofp", "uitofp")
        for to in ("f16", "f32", "f64")
    ]
    bodies += [("index", f"%r = arith.{name} %a : {t} to index") for name in ("index_cast", "index_castui")]
    bodies += [("i64", f"%r = arith.{name} %a : {t} to i64") for name in ("extsi", "extui") if width < 64]
    bodies += [(to, f"%r = arith.trunci %a : {t} to {to}") for to in ("i1", "i3") if width > 3]
    wide = f"%x = arith.extsi %a : {t} to i128\n %y = arith.extui %b : {t} to i128\n %p = arith.muli %x, %y : i128\n %k = arith.constant 37 : i128"
    bodies += [
        (t, f"{wide}\n %s = arith.{name} %p, %k : i128\n %r = arith.trunci %s : i128 to {t}")
        for name in ("shrui", "shrsi", "maxui")
    ]
    safe = f"""%zero = arith.constant 0 : {t}
        %one = arith.constant 1 : {t}
        %minus = arith.constant -1 : {t}
        %z = arith.cmpi eq, %b, %zero : {t}
        %m = arith.cmpi eq, %b, %minus : {t}
        %bad = arith.ori %z, %m : i1
        %d = arith.select %bad, %one, %b : {t}"""
    return bodies + [
        (t, f"{safe}\n %r = arith.{name} %a, %d : {t}") for name in DIVISIONS.split() if width > 1
    ]


def float_bodies(t):
    predicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
    bodies = [(t, f"%r = {name} %a, %b : {t}") for name in FLOAT_OPS.split()]
    bodies += [(t, f"%r = {name} %a : {t}") for name in EXACT_FUNCTIONS.split()]
    bodies += [("i1", f"%r = arith.cmpf {name}, %a, %b : {t}") for name in predicates.split()]
    bodies += [
        (to, f"%r = arith.{name} %a : {t} to {to}") for name in ("fptosi", "fptoui") for to in ("i8", "i64")
    ]
    bodies += [(t, f"%r = arith.addf %a, %b fastmath<nnan,ninf> : {t}")]
    bodies += [("f64", f"%r = arith.extf %a : {t} to f64")] * (t != "f64")
    if t in ("f32", "f64"):
        bodies += [(t, f"%r = math.fma %a, %b, %a : {t}")]
        narrow = "f16" if t == "f32" else "f32"
        bodies += [(narrow, f"%r = arith.truncf %a : {t} to {narrow}")]
    return bodies


def module(type_, bodies):
    """@lanes is a linalg op for each body, and @scalars one loop over them all."""
    size = len(edge_values(type_)) ** 2
    if type_ in ODD_WIDTHS:  # LLVM defines a load of these only after a store of the same type.
        narrow = "".join(
            f"%{name} = arith.trunci %{name}0 : {ODD_WIDTHS[type_]} to {type_}\n" for name in "ab"
        )
        bodies, type_, a, b = (
            [(result, narrow + body) for result, body in bodies],
            ODD_WIDTHS[type_],
            "%a0",
            "%b0",
        )
    else:
        a, b = "%a", "%b"
    operand, types = f"tensor<{size}x{type_}>", [f"tensor<{size}x{result}>" for result, _ in bodies]
    names, listed = ", ".join(f"%t{at}" for at in range(len(bodies))), ", ".join(types)
    maps = ", ".join(["affine_map<(i) -> (i)>"] * 3)
    lanes = scalars = ""
    for at, ((result, body), whole) in enumerate(zip(bodies, types, strict=True)):
        empty = f"%e{at} = tensor.empty() : {whole}\n"
        lanes += f"""{empty}%t{at} = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
            ins(%as, %bs : {operand}, {operand}) outs(%e{at} : {whole}) {{
            ^bb0({a}: {type_}, {b}: {type_}, %o: {result}):\n {body}\n linalg.yield %r : {result} }} -> {whole}\n"""
        scalars += f"""%m{at} = memref.alloc() : memref<{size}x{result}>
            affine.for %i = 0 to {size} {{
              {a} = affine.load %as[%i] : memref<{size}x{type_}>
              {b} = affine.load %bs[%i] : memref<{size}x{type_}>
              {body}
              affine.store %r, %m{at}[%i] : memref<{size}x{result}> }}\n"""
    head = f"(%as: {operand}, %bs: {operand}) -> ({listed})"
    tail = f"return {names} : {listed} }}\n"
    buffers = [text.replace("tensor", "memref").replace("%t", "%m") for text in (head, tail)]
    return (
        f"func.func @lanes{head} {{\n{lanes}{tail}",
        f"func.func @scalars{buffers[0]} {{\n{scalars}{buffers[1]}",
    )


def three_ways(type_, bodies):
    values = edge_values(type_)
    inputs = [np.repeat(values, len(values)), np.tile(values, len(values))]
    lanes, scalars = Results(), Results()
    with jit("".join(module(type_, bodies)), ["lanes"]) as (ir, process):
        compiled = process.call("lanes", inputs)
    assert compiled.status == "ok", (compiled.reason, compiled.fault)
    for entry, listener in (("lanes", lanes), ("scalars", scalars)):
        found = interpret(ir, entry, inputs, listener=listener)
        assert found.status in ("ok", "fault") and hasattr(listener, "arrays"), (found.reason, found.fault)
    for at, (_, body) in enumerate(bodies):
        np.testing.assert_array_equal(lanes.undefined[at], scalars.undefined[at], body)
        defined = slice(None) if lanes.undefined[at] is None else ~lanes.undefined[at]
        yield body, lanes.arrays[at][defined], scalars.arrays[at][defined], compiled.results[at][defined]


def exact(array):
    return [repr(value) for value in array.tolist()]


@pytest.mark.parametrize("type_", ["i1", "i5", "i8", "i32", "i37", "i64", "f16", "bf16", "f32", "f64"])
def test_exact_ops_give_the_bits_that_compiled_code_gives(type_):
    bodies = integer_bodies(type_) if integer_width(type_) else float_bodies(type_)
    for body, lanes, scalars, compiled in three_ways(type_, bodies):
        assert lanes.size, body
        assert exact(lanes) == exact(scalars) == exact(compiled), body


@pytest.mark.parametrize("type_", ["f32", "f64"])
def test_functions_agree_with_libm(type_):
    bodies = [(type_, f"%r = math.{name} %a : {type_}") for name in FUNCTIONS.split()]
    bodies += [
        (type_, f"%r = {name} %a, %b : {type_}")
        for name in ("math.powf", "math.atan2", "arith.maxnumf", "arith.minnumf")
    ]
    for body, lanes, scalars, compiled in three_ways(type_, bodies):
        assert exact(lanes) == exact(scalars), body
        eps = np.finfo(lanes.dtype).eps
        np.testing.assert_allclose(lanes, compiled, rtol=4 * eps, atol=eps, err_msg=body)


@pytest.mark.parametrize(
    ("op", "left", "right", "poison"),
    [
        ("addi %a, %b overflow<nsw>", 127, 1, True),
        ("addi %a, %b overflow<nsw>", -1, 1, False),
        ("addi %a, %b overflow<nuw>", -1, 1, True),
        ("addi %a, %b overflow<nuw>", 127, 1, False),
        ("subi %a, %b overflow<nuw>", 1, 2, True),
        ("muli %a, %b overflow<nsw>", -128, -1, True),
        ("muli %a, %b overflow<nsw>", -64, 2, False),
        ("shli %a, %b overflow<nsw>", 64, 1, True),
        ("shli %a, %b overflow<nuw>", 64, 1, False),
        ("shli %a, %b", 1, 8, True),
        ("shrsi %a, %b", 1, -1, True),
        ("shrui %a, %b", -1, 7, False),
        ("shrui %a, %b exact", 3, 1, True),
        ("divsi %a, %b exact", -6, 3, False),
        ("divui %a, %b exact", 7, 3, True),
    ],
)
def test_poison_is_made_exactly_where_a_flag_is_broken(op, left, right, poison):
    found = run(
        f"func.func @main(%a: i8, %b: i8) -> i8 {{ %r = arith.{op} : i8\n return %r : i8 }}", left, right
    )
    assert (found.status, found.fault and found.fault.kind) == (
        ("fault", "undefined") if poison else ("ok", None)
    )


def neighbours(value):
    return [np.nextafter(value, np.array(side).astype(value.dtype)) for side in (-np.inf, np.inf)]


def assert_nearest(result, wanted):
    error = abs(Fraction(float(result)) - wanted)
    for other in neighbours(result):
        distance = abs(Fraction(float(other)) - wanted)
        assert error < distance or (error == distance and result.view(f"u{result.itemsize}") % 2 == 0)


near_ties = st.builds(
    lambda whole, nudge: (whole + 0.5) * (1 + nudge * 2.0**-40), st.integers(-2047, 2047), st.integers(-1, 1)
)


@given(near_ties, st.sampled_from(["f16", "bf16"]))
def test_narrowing_rounds_once(value, type_):
    assert_nearest(rounded(np.array(value), scalar_of(type_)), Fraction(value))
    low, high = (float(directed(np.array(value), scalar_of(type_), way)) for way in ("downward", "upward"))
    assert low <= value <= high
    assert float(directed(np.array(value), scalar_of(type_), "toward_zero")) == min(low, high, key=abs)


@given(st.integers(128, 255), st.integers(0, 54), st.integers(-1, 1))
def test_large_integers_round_once(top, shift, nudge):
    value = ((2 * top + 1) << shift) + nudge
    assert_nearest(from_integers(np.array(value), scalar_of("bf16")), value)


@given(
    st.lists(st.floats(-1024, 1024, width=32), min_size=3, max_size=3),
    st.sampled_from(["bf16", "f32", "f64"]),
)
def test_fma_rounds_once(values, type_):
    operands = [np.array(value).astype(dtype_of(type_)) for value in values]
    left, right, addend = (Fraction(float(operand)) for operand in operands)
    with np.errstate(all="ignore"):
        assert_nearest(fused(*operands, scalar_of(type_)), left * right + addend)
