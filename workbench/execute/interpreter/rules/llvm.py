"""The ops of the LLVM dialect that have a twin in arith, math, cf or func. Pointers and aggregates have none."""

from dataclasses import replace
from functools import partial

from workbench.execute.interpreter.core.calls import register_function
from workbench.execute.interpreter.core.engine import EVERY, RULES, TERMINATORS, Scope, Step, compiles
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.rules import cf, func  # noqa: F401  Their rules are shared below.
from workbench.execute.interpreter.values.elementwise import elementwise_step
from workbench.ir.tree import Op

_ARITH = (
    "add:addi sub:subi mul:muli and:andi or:ori xor:xori shl:shli lshr:shrui ashr:shrsi sdiv:divsi udiv:divui "
    "srem:remsi urem:remui icmp:cmpi fcmp:cmpf fadd:addf fsub:subf fmul:mulf fdiv:divf frem:remf fneg:negf "
    "sext:extsi zext:extui trunc:trunci fpext:extf fptrunc:truncf sitofp uitofp fptosi fptoui select "
    "intr.smax:maxsi intr.smin:minsi intr.umax:maxui intr.umin:minui intr.maximum:maximumf "
    "intr.minimum:minimumf intr.maxnum:maxnumf intr.minnum:minnumf"
)
_MATH = (
    "fabs:absf abs:absi pow:powf powi:fpowi copysign fma sqrt exp exp2 log log2 log10 sin cos tan tanh "
    "ceil floor trunc round roundeven ctpop ctlz cttz"
)
_FLAGS = (
    *("fastmathFlags", "overflowFlags", "predicate", "isExact", "isDisjoint", "nonNeg"),
    *("is_zero_poison", "is_int_min_poison"),
)

for _prefix, _dialect, _pairs in (("llvm.", "arith", _ARITH), ("llvm.intr.", "math", _MATH)):
    for _pair in _pairs.split():
        _own, _, _twin = _pair.partition(":")
        compiles(_prefix + _own, lanewise=True, honours=_FLAGS)(
            partial(elementwise_step, f"{_dialect}.{_twin or _own}")
        )

for _name in ("br", "cond_br", "switch"):
    _rule = RULES[f"cf.{_name}"]
    RULES[f"llvm.{_name}"] = replace(_rule, honours={*_rule.honours, "branch_weights", "loop_annotation"})
register_function("llvm.func", honours=EVERY)
TERMINATORS.add("llvm.return")


@compiles("llvm.bitcast", lanewise=True)
def _bitcast(op: Op, scope: Scope) -> Step:
    if static_shape(op.operands[0].type) != static_shape(op.results[0].type):
        raise Unsupported("changes the number of elements")
    return elementwise_step("arith.bitcast", op, scope)


@compiles("llvm.call", steps=RULES["func.call"].steps, honours=EVERY)
def _call(op: Op, scope: Scope) -> Step:
    if "callee" not in op.attributes:
        raise Unsupported("calls through a pointer")
    return RULES["func.call"].compile(op, scope)
