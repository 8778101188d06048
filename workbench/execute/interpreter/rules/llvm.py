"""The ops of the LLVM dialect that have a twin in arith, math, cf or func."""

from dataclasses import replace
from functools import partial

from workbench.execute.interpreter.core.calls import register_function
from workbench.execute.interpreter.core.engine import RULES, TERMINATORS, Scope, Step, compiles
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.rules import arith, cf, func  # noqa: F401  Their rules are shared below.
from workbench.execute.interpreter.rules.vector import vector_bitcast
from workbench.execute.interpreter.values.elementwise import elementwise_step, flags_of
from workbench.ir.tree import Op

_ARITH = (
    "add:addi sub:subi mul:muli and:andi or:ori xor:xori shl:shli lshr:shrui ashr:shrsi sdiv:divsi udiv:divui "
    "srem:remsi urem:remui icmp:cmpi fcmp:cmpf fadd:addf fsub:subf fmul:mulf fdiv:divf frem:remf fneg:negf "
    "sext:extsi zext:extui trunc:trunci fpext:extf fptrunc:truncf sitofp uitofp fptosi fptoui "
    "ptrtoint:index_castui ptrtoaddr:index_castui inttoptr:index_castui addrspacecast:index_castui "
    "intr.smax:maxsi intr.smin:minsi intr.umax:maxui intr.umin:minui intr.maximum:maximumf "
    "intr.minimum:minimumf intr.maxnum:maxnumf intr.minnum:minnumf intr.maximumnum:maxnumf "
    "intr.minimumnum:minnumf"
)
_MATH = (
    "fabs:absf abs:absi pow:powf powi:fpowi copysign fma fmuladd:fma sqrt exp exp2 log log2 log10 "
    "sin cos tan asin acos atan atan2 sinh cosh tanh ceil floor trunc round roundeven rint:roundeven "
    "nearbyint:roundeven ctpop ctlz cttz"
)
_FLAGS = (
    *("fastmathFlags", "overflowFlags", "predicate", "isExact", "isDisjoint", "nonNeg"),
    *("is_zero_poison", "is_int_min_poison"),
)
# What only guides the compiler, on a function or a call.
_HINTS = (
    *("CConv", "no_inline", "always_inline", "inline_hint", "hot", "cold", "optsize", "minsize", "no_unwind"),
    *("will_return", "convergent", "noduplicate", "nocallback"),
)
_OF_FUNCTIONS = (
    *(
        "linkage",
        "visibility_",
        "dso_local",
        "unnamed_addr",
        "comdat",
        "section",
        "alignment",
        "frame_pointer",
    ),
    *("target_cpu", "tune_cpu", "target_features", "prefer_vector_width", "optimize_none", "uwtable_kind"),
)
_OF_CALLS = ("callee", "arg_attrs", "res_attrs", "TailCallKind", "branch_weights", "op_bundle_tags = []")

for _prefix, _dialect, _pairs in (("llvm.", "arith", _ARITH), ("llvm.intr.", "math", _MATH)):
    for _pair in _pairs.split():
        _own, _, _twin = _pair.partition(":")
        compiles(_prefix + _own, lanewise=True, honours=_FLAGS)(
            partial(elementwise_step, f"{_dialect}.{_twin or _own}")
        )

for _name in ("br", "cond_br", "switch"):
    _rule = RULES[f"cf.{_name}"]
    RULES[f"llvm.{_name}"] = replace(_rule, honours={*_rule.honours, "branch_weights", "loop_annotation"})
register_function("llvm.func", honours=(*_HINTS, *_OF_FUNCTIONS))
TERMINATORS.add("llvm.return")


@compiles("llvm.select", lanewise=True, honours=("fastmathFlags",))
def _select(op: Op, scope: Scope) -> Step:
    return (
        elementwise_step("arith.select", op, scope)
        if flags_of(op)
        else RULES["arith.select"].compile(op, scope)
    )


@compiles("llvm.bitcast", lanewise=True)
def _bitcast(op: Op, scope: Scope) -> Step:
    if static_shape(op.operands[0].type) != static_shape(op.results[0].type):
        return scope.step(op, vector_bitcast(op, scope))
    return elementwise_step("arith.bitcast", op, scope)


@compiles(
    "llvm.call",
    steps=RULES["func.call"].steps,
    honours=(*_HINTS, *_OF_CALLS, "fastmathFlags = #llvm.fastmath<none>", "op_bundle_sizes = array<i32>"),
)
def _call(op: Op, scope: Scope) -> Step:
    if "callee" not in op.attributes:
        raise Unsupported("calls through a pointer")
    if "llvm.byval" in scope.machine.symbol(op, op.attributes["callee"]).attributes.get("arg_attrs", ""):
        raise Unsupported("passes memory by value, which the interpreter does not do")
    return RULES["func.call"].compile(op, scope)
