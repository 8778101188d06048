"""The LLVM rules give what the ops that were converted to them give."""

import numpy as np

from tests.execute.jit.programs import runner

I, F, B = "vector<4xi16>", "vector<4xf32>", "vector<4xi1>"  # noqa: E741
INTEGER_PAIRS = (
    "addi subi muli andi ori xori shli shrui shrsi divsi divui remsi remui maxsi minsi maxui minui"
)
FLOAT_PAIRS = "addf subf mulf divf remf maximumf minimumf maxnumf minnumf"
FUNCTIONS = "absf sqrt exp exp2 log log2 log10 sin cos ceil floor trunc round roundeven"
OPS = [
    *((f"arith.{name} %i, %j : {I}", I) for name in INTEGER_PAIRS.split()),
    *((f"arith.{name} %x, %y : {F}", F) for name in FLOAT_PAIRS.split()),
    *((f"math.{name} %x : {F}", F) for name in FUNCTIONS.split()),
    *((f"math.{name} %i : {I}", I) for name in ("absi", "ctpop", "ctlz", "cttz")),
    *((f"arith.cmpi {name}, %i, %j : {I}", B) for name in ("ne", "sle", "sgt", "ult", "uge")),
    *((f"arith.cmpf {name}, %x, %y : {F}", B) for name in ("oeq", "olt", "one", "uge", "ult", "uno")),
    *((f"arith.{name} %i : {I} to {F}", F) for name in ("sitofp", "uitofp")),
    *((f"arith.{name} %i : {I} to vector<4xi32>", "vector<4xi32>") for name in ("extsi", "extui")),
    (f"arith.fptosi %y : {F} to {I}", I),
    (f"arith.bitcast %y : {F} to vector<4xi32>", "vector<4xi32>"),
    (f"math.copysign %y, %x : {F}", F),
    (f"math.powf %y, %x : {F}", F),
]


def test_each_op_agrees_with_its_twin():
    types = ", ".join(type_ for _, type_ in OPS)
    module = f"""func.func @main(%i: {I}, %j: {I}, %x: {F}, %y: {F}) -> ({types}) {{
      {" ".join(f"%{number} = {text}" for number, (text, _) in enumerate(OPS))}
      return {", ".join(f"%{number}" for number in range(len(OPS)))} : {types}
    }}"""
    inputs = ([-7, 0, 1000, 3], [2, 15, 5, 3], [2.5, -1.5, np.nan, 3.0], [1.0, 2.0, -3.5, 3.0])
    with runner(module, "builtin.module(convert-math-to-llvm,convert-arith-to-llvm)") as stages:
        assert "arith." not in stages.trace.stages[2].ir.text
        before, after = (stages.interpret(stage, inputs) for stage in (0, 2))
    assert (before.reason or before.status, after.reason or after.status) == ("ok", "ok")
    for op, old, new in zip(OPS, before.results, after.results, strict=True):
        np.testing.assert_array_equal(new, old, err_msg=op[0], strict=True)
