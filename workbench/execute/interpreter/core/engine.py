"""Compiles ops to closures and runs them. It knows no op: `rules` registers them all.

A frame is a plain list with a slot for each value of a function, and a step is a closure over a frame.
Steps keep no state of their own, so a copy of a frame is a new thread of control.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Literal, NoReturn, TypeVar

from workbench import packs
from workbench.execute.interpreter.core.budget import ELEMENTS_PER_STEP
from workbench.execute.interpreter.core.listener import Listener, ListenerFailed, Seen
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Faulted, Stop, UndefinedUse, Unsupported
from workbench.execute.interpreter.values.model import Scalar, Tensor
from workbench.execute.interpreter.values.poison import poison_value
from workbench.ir.tree import Block, Op, Region, Value
from workbench.ir.types import builtin_type, shaped

Frame = list[Any]
#: The step of an op with successors gives the block to go to, and its arguments.
Step = Callable[[Frame], Any]
Compiler = Callable[[Op, "Scope"], Step]
#: From the values of the operands to the value of the result, or to a sequence if there is not just one.
Evaluator = Callable[..., Any]
F = TypeVar("F", bound=Callable[..., Any])

#: What calling into NumPy a few times costs, in steps.
ARRAY_OP_STEPS = 24

#: The inherent attributes that a rule honours, or that do not bear on what the op means. An entry such as
#: "pad = 0 : i64" honours that value alone, as the generic form prints it.
Honours = Collection[str]
#: For a rule that answers for every attribute of its op.
EVERY: Honours = ("*",)
#: "on tensors" is for an op that reads or writes its memref operands, if it has any.
Purity = bool | Literal["on tensors"]
# These only tell which operand or result is which.
_STRUCTURAL = ("operandSegmentSizes", "resultSegmentSizes")


@dataclass(frozen=True)
class Rule:
    compile: Compiler
    steps: int = 1
    #: Whether the op changes nothing, and takes a Tensor of lanes in place of each scalar operand.
    lanewise: bool = False
    honours: Honours = ()
    #: Whether a pass may run the op early, even where the program would never have reached it. Bad operands
    #: then give poison, and are no fault. This does not hold for an op that has no result.
    pure: Purity = False


RULES: dict[str, Rule] = {}
#: The ops that end a region by handing their operands to the op around it.
TERMINATORS: set[str] = set()
#: For ops that are sure to run their first region: how often at least, as far as the IR alone tells.
LEAST_TRIPS: dict[str, Callable[[Op], int]] = {}
#: The ops that give the same value wherever they stand. A widened run copies it, so it waits until that is needed.
WEIGHTS: set[str] = set()
_FEWEST_WEIGHTS = 1 << 18


def rule_of(op: Op) -> Rule | None:
    """A rule for "dialect.*" takes the ops of a dialect that have none of their own."""
    packs.load(op.dialect)
    return RULES.get(op.name) or RULES.get(f"{op.dialect}.*")


def unhonoured(op: Op, honours: Honours) -> list[str]:
    """The inherent attributes of `op` that are not among `honours`."""
    if "*" in honours:
        return []
    return [
        name
        for name in op.properties
        if name not in honours
        and name not in _STRUCTURAL
        and f"{name} = {op.attributes.get(name)}" not in honours
    ]


def require_honoured(op: Op, honours: Honours) -> None:
    for name in unhonoured(op, honours):
        text = textwrap.shorten(op.attributes.get(name) or "", 60, placeholder="...")
        shown = " = ".join(filter(None, (name, text)))
        raise Unsupported(f"has the attribute `{shown}`, which the interpreter does not know", op)


def compiles(
    *names: str, steps: int = 1, lanewise: bool = False, honours: Honours = (), pure: Purity = False
) -> Callable[[F], F]:
    """Register a function from an op and its scope to a step."""

    def register(compiler: F) -> F:
        RULES.update(dict.fromkeys(names, Rule(compiler, steps, lanewise, frozenset(honours), pure)))
        return compiler

    return register


def evaluates(
    *names: str,
    steps: int = ARRAY_OP_STEPS,
    lanewise: bool = False,
    honours: Honours = (),
    pure: Purity = False,
) -> Callable[[F], F]:
    """Register a function from an op and its scope to an evaluator."""

    def register(prepare: F) -> F:
        compiles(*names, steps=steps, lanewise=lanewise, honours=honours, pure=pure)(
            lambda op, scope: scope.step(op, prepare(op, scope))
        )
        return prepare

    return register


class Scope:
    """The slots of one function, or of one op with the values that it takes from outside."""

    def __init__(self, machine: Machine, root: Op, outside: Iterable[Value] = ()) -> None:
        self.machine = machine
        #: Ops whose regions a listener does not hear of.
        self.quiet: set[Op] = set()
        keys: list[Value | Op] = list(dict.fromkeys(outside))
        for op in root.walk():
            keys += op.results
            if op.regions:
                keys.append(op)
                keys += [
                    value for region in op.regions for block in region.blocks for value in block.arguments
                ]
        #: An op with regions has a slot too, for what it tells the ops inside it.
        self.slots = {key: slot for slot, key in enumerate(keys)}

    def frame(self) -> Frame:
        return [None] * len(self.slots)

    def element(self, value: Value) -> Scalar:
        return self.machine.element(value.type)

    def getter(self, values: Sequence[Value]) -> Callable[[Frame], Sequence[Any]]:
        slots = [self.slots[value] for value in values]
        if len(slots) > 1:
            return itemgetter(*slots)
        return itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))

    def span(self, values: Sequence[Value]) -> slice:
        """The slots of the results of an op, or of the arguments of a block."""
        first = self.slots[values[0]] if values else 0
        return slice(first, first + len(values))

    def setter(self, op: Op) -> Callable[[Frame, Sequence[Any]], None]:
        span, count = self.span(op.results), len(op.results)

        def set_results(frame: Frame, values: Sequence[Any]) -> None:
            if len(values) != count:
                raise Unsupported(f"has {count} results, but gets {len(values)} values for them")
            frame[span] = values

        return set_results

    def step(self, op: Op, evaluate: Evaluator) -> Step:
        operands, budget = self.getter(op.operands), self.machine.budget
        if not op.results:
            return lambda frame: evaluate(*operands(frame))
        if len(op.results) > 1:
            set_results = self.setter(op)
            return lambda frame: set_results(frame, evaluate(*operands(frame)))
        slot = self.slots[op.results[0]]

        def step(frame: Frame) -> None:
            result = frame[slot] = evaluate(*operands(frame))
            if type(result) is Tensor and result.data.size > ELEMENTS_PER_STEP and result.data.base is None:
                budget.spend(result.data.nbytes // (8 * ELEMENTS_PER_STEP))

        return step

    def body(self, region: Region) -> Body:
        return Body(self, region.blocks[0])

    def compile(self, op: Op) -> Step:
        """An op that cannot be compiled stops the run only when it is reached."""
        try:
            step = self._compile(op)
        except RecursionError:
            raise
        except Exception as error:
            step = _failing(error)
        if self.machine.nudger and op.results:
            step = self.machine.nudger.applied(op, step, self.slots[op.results[0]])
        if sample := self.machine.sample:
            step = sample.guarded(op, step, self.span(op.results))
        listener = self.machine.listener
        if listener and self.quiet.isdisjoint(op.ancestors()) and _tell(listener.wants, op):
            return self._observed(op, step, listener)
        return step

    def _compile(self, op: Op) -> Step:
        if op.name in TERMINATORS:
            return _nothing
        rule = rule_of(op)
        if rule is None:
            raise Unsupported("has no rule in the interpreter")
        require_honoured(op, rule.honours)
        for result in op.results:
            if (type_ := shaped(result.type)) and type_.kind != "memref":
                self.element(result)
                self.machine.budget.require_room([size or 1 for size in type_.shape or ()])
        step = rule.compile(op, self)
        touches_memory = rule.pure == "on tensors" and any(it.type.startswith("memref") for it in op.operands)
        return self.speculated(op, step) if rule.pure and op.results and not touches_memory else step

    def speculated(self, op: Op, step: Step) -> Step:
        """`step`, which gives poison where it would have stopped. A race, or a fault in a region, still stops it."""
        machine, span = self.machine, self.span(op.results)

        def speculated(frame: Frame) -> None:
            try:
                step(frame)
            except (Faulted, UndefinedUse) as stop:
                if stop.op is not None or (isinstance(stop, Faulted) and stop.kind == "race"):
                    raise
                machine.budget.spend(4 * ARRAY_OP_STEPS)
                mark = machine.origins.deferred(op, stop)
                frame[span] = [poison_value(result.type, mark, machine.widen) for result in op.results]

        return speculated

    def _observed(self, op: Op, step: Step, listener: Listener) -> Step:
        def seen(frame: Frame, values: list[Value]) -> list[Seen]:
            return [Seen(frame[self.slots[value]], value.type, self.machine.widen) for value in values]

        def observed(frame: Frame) -> Any:
            operands = seen(frame, op.operands)
            _tell(listener.before, op, operands)
            jump = step(frame)
            _tell(listener.after, op, operands, seen(frame, op.results))
            return jump

        return observed


@dataclass(slots=True)
class _Code:
    """A compiled block."""

    arguments: slice
    count: int
    steps: list[Step]
    ops: dict[Step, Op]
    cost: int
    #: None for a block that jumps.
    yields: Callable[[Frame], Sequence[Any]] | None


class Body:
    """A region, ready to run. Each block is compiled when it is first reached."""

    def __init__(self, scope: Scope, entry: Block) -> None:
        self._scope = scope
        self._budget = scope.machine.budget
        self._entry = entry
        self.op = entry.parent
        self._blocks: dict[Block, _Code] = {}
        self.least_steps = least_steps(entry)
        #: The block that ended the last run.
        self.exit = entry

    def run(self, frame: Frame, arguments: Sequence[Any] = ()) -> Sequence[Any]:
        """The operands of the terminator that ends the region."""
        block, budget = self._entry, self._budget
        while True:
            code = self._blocks.get(block) or self._compile(block)
            if len(arguments) != code.count:
                raise Unsupported(f"passes {len(arguments)} values to a block that takes {code.count}")
            frame[code.arguments] = arguments
            budget.fuel -= code.cost
            if budget.fuel < 0:
                budget.check()
            try:
                for step in code.steps:
                    jump = step(frame)
            except Exception as error:
                raise located(error, code.ops.get(step)) from None
            if code.yields is not None:
                self.exit = block
                return code.yields(frame)
            block, arguments = jump

    def _compile(self, block: Block) -> _Code:
        scope, last = self._scope, block.ops[-1] if block.ops else None
        yielded = last.operands if last and last.name in TERMINATORS else []
        late: dict[Op, Op] = {}
        expiring: dict[Op, list[Value]] = {}
        for op in block.ops:
            is_late = scope.machine.widen and _is_weight(op)
            for value in op.results:
                # So that a whole model is never in memory at once.
                is_large = is_late or builtin_type(value.type).startswith("tensor<")
                if is_large and (users := _users_in(block, scope.machine.tree.users.get(value, [op]))):
                    expiring.setdefault(users[-1], []).append(value)
                    late |= {op: users[0]} if is_late else {}
        steps: list[Step] = []
        ops: dict[Step, Op] = {}
        for op in sorted(block.ops, key=lambda op: (late[op].id, 0) if op in late else (op.id, 1)):
            step = _compiled_late(op, scope) if op in late else scope.compile(op)
            if step is not _nothing:
                steps.append(step)
                ops[step] = op
            if op in expiring and op is not last:
                steps.append(_forgetting([scope.slots[value] for value in expiring[op]]))
        yields = None if last and last.successors else scope.getter(yielded)
        cost = sum(_steps(op) for op in block.ops) or 1
        code = _Code(scope.span(block.arguments), len(block.arguments), steps, ops, cost, yields)
        self._blocks[block] = code
        return code


def located(error: Exception, op: Op | None) -> Exception:
    """An exception as a Stop at `op`. A failure of our own must never pass for a fault of the program."""
    if isinstance(error, RecursionError):
        return error
    if not isinstance(error, Stop):
        cause, error = error, Unsupported(f"could not be interpreted ({type(error).__name__}: {error})")
        error.__context__ = cause
    error.op = error.op or op
    return error


def least_steps(block: Block) -> int:
    total = 0
    for op in block.ops:
        total += _steps(op)
        if op.name in LEAST_TRIPS and op.regions[0].blocks and (trips := LEAST_TRIPS[op.name](op)):
            total += trips * least_steps(op.regions[0].blocks[0])
    return total


def _steps(op: Op) -> int:
    return rule.steps if (rule := rule_of(op)) else 2


def _users_in(block: Block, users: Sequence[Op]) -> list[Op]:
    """The ops of the block that are or hold the users, in order. None at all if a user is in another block."""
    holders = [next((at for at in (user, *user.ancestors()) if at.block is block), None) for user in users]
    return [] if None in holders else sorted(filter(None, holders), key=lambda at: at.id)


def _is_weight(op: Op) -> bool:
    parts = shaped(op.results[0].type) if op.name in WEIGHTS else None
    return bool(parts and math.prod(size or 0 for size in parts.shape or ()) >= _FEWEST_WEIGHTS)


def _compiled_late(op: Op, scope: Scope) -> Step:
    """What the step holds is kept only if it runs a second time."""
    kept: Step | None = None
    has_run = False

    def late(frame: Frame) -> None:
        nonlocal kept, has_run
        step = kept or scope.compile(op)
        kept, has_run = step if has_run else None, True
        step(frame)

    return late


def _forgetting(slots: list[int]) -> Step:
    def forget(frame: Frame) -> None:
        for slot in slots:
            frame[slot] = None

    return forget


def _failing(error: Exception) -> Step:
    def fail(frame: Frame) -> NoReturn:
        raise error

    return fail


def _nothing(frame: Frame) -> None:
    pass


def _tell(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except Exception as error:
        raise ListenerFailed(error) from None
