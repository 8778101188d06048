"""Names the op at which the culprit stage first goes wrong: by its values, and by what the pass changed."""

from dataclasses import replace
from functools import cached_property

from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.model import Unsupported
from workbench.execute.recording import StepRecorder, TooMuchToRecord
from workbench.execute.signature import functions
from workbench.execute.symbols import reached
from workbench.ir.attributes import symbol_path
from workbench.ir.tree import Op
from workbench.localize.explain import op_wording, wording
from workbench.localize.explain.compiled import CompiledStages
from workbench.localize.explain.divergence import Suspicion, ValueMatcher, first_suspicion
from workbench.localize.explain.naming import Located, Naming
from workbench.localize.explain.places import Places
from workbench.localize.oracle.rounding import WIDE_EPSILON
from workbench.localize.oracle.tolerance import Yardstick
from workbench.localize.search.probe import Judgement
from workbench.localize.search.search import Search

#: A run that tells each of its steps is slower than the one that was judged.
_PATIENCE = 2
#: So many functions are traced in compiled code, on the way down from the entry.
_MOST_FUNCTIONS = 4


def few_changes(places: Places, right: int, wrong: int) -> Located:
    return Naming(places, right, wrong).few_changes()


def first_wrong_op(places: Places, search: Search, right: Judgement, wrong: Judgement) -> Located:
    naming = Naming(places, right.stage, wrong.stage)
    finder = _Finder(search, right, wrong, naming)
    found = finder.find()
    if found.fresh:
        located = naming.fresh_read(found.fresh)
    elif found.divergence:
        located = naming.divergence(found.divergence, found.trail)
    else:
        located = naming.erased(found.erased) if found.erased else naming.only_change()
    if found.divergence and found.confirmed is not None:
        opinion = (op_wording.second_opinion(found.divergence.op, found.confirmed),)
        located += Located(evidence=opinion) if found.confirmed else Located(unchecked=opinion)
    if not located.places:
        located = Located(unchecked=(op_wording.op_not_found(finder.obstacle),))
    return located + naming.few_changes()


class _Finder:
    """Records both stages: in the interpreter if that saw the fault, and else in compiled code."""

    def __init__(self, search: Search, right: Judgement, wrong: Judgement, naming: Naming) -> None:
        assert naming.before and naming.after
        self.right, self.wrong, self.naming = right, wrong, naming
        self.before, self.after, self.diff = naming.before, naming.after, naming.diff
        self.panel, self.pool, self.inputs = search.probe.panel, search.pool, wrong.reference.inputs.arrays
        #: Why the values could not be had, as a clause.
        self.obstacle = next(map(wording.why_not_run, wrong.by("unknown", independent=True)), "")
        around = [
            *(op for id_ in self.diff.right_status for op in self.after.ops[id_].ancestors()),
            *(op for id_ in self.diff.left_status for op in self.before.ops[id_].ancestors()),
        ]
        self.comparable = functions(self.before).keys() & functions(self.after).keys()
        self.changed = self.comparable & {op.symbol for op in around}

    def find(self) -> Suspicion:
        if self.wrong.fault and self.wrong.fault.kind != "uninitialised":
            self.obstacle = "the run does not reach its end"
            return Suspicion()
        is_interpreted = bool(self.wrong.by("wrong", independent=True))
        if (
            (self.wrong.reference.slow or not is_interpreted)
            and self.naming.is_one_op
            and not self.wrong.fault
        ):
            return Suspicion()
        if is_interpreted and (kernel := self._kernel()):
            return (
                Suspicion() if self.naming.is_one_op else self._inside_workgroups(self._interpreted(*kernel))
            )
        entries = self.panel.runner.entries
        if len(entries) > 1:
            entries = [entry for entry in entries if self._reaches_a_change(entry)]
            # Through a global, a later call can inherit an error unseen.
            stateful = any(
                op.name.endswith("global") and "constant" not in op.attributes
                for op in self.after.root.children()
            )
            entries = entries[:1] if stateful else entries
        for entry in (entry for entry in entries if entry in self.comparable):
            pair = functions(self.before)[entry], functions(self.after)[entry]
            found = self._interpreted(*pair) if is_interpreted else Suspicion()
            if not self.wrong.wide and (not found or self._callee(found)):
                found = self._compiled(entry, found)
            if found:
                return found
        return Suspicion()

    def _kernel(self) -> tuple[Op, Op] | None:
        """Before and after, the first changed function that is launched and not called, if no other has changed."""
        old = {op.symbol: op for op in self.before.ops if "function_type" in op.attributes and op.children()}
        around = (op for id_ in sorted(self.diff.right_status) for op in self.after.ops[id_].ancestors())
        new = next((op for op in around if "function_type" in op.attributes and op.symbol in old), None)
        return (old[new.symbol], new) if new and new.symbol and not self.changed else None

    def _inside_workgroups(self, found: Suspicion) -> Suspicion:
        """All of a kernel stands in one parallel loop, whose iterations inherit nothing from each other."""
        if not found.divergence or found.divergence.op.name != "scf.forall":
            return found
        old = found.divergence.pair.old.step.op
        inner = self._interpreted(old, found.divergence.op) if old.name == "scf.forall" else found
        return inner if inner.divergence else found

    def _reaches_a_change(self, name: str) -> bool:
        return name in self.changed or any(op.symbol in self.changed for op in reached(self.after, [name]))

    def _callee(self, found: Suspicion) -> str | None:
        """The function to look into, if the first wrong op only calls it."""
        callee = found.divergence and not found.fresh and found.divergence.op.attributes.get("callee")
        name = next(iter(symbol_path(callee)), None) if callee else None
        return name if name and name in self.comparable and self._reaches_a_change(name) else None

    @cached_property
    def _yardsticks(self) -> list[Yardstick]:
        yardstick = self.wrong.reference.yardstick
        arithmetic = yardstick.arithmetic
        if self.wrong.wide:
            arithmetic = replace(arithmetic, epsilon=WIDE_EPSILON, sum_epsilon=WIDE_EPSILON)
        # A small element that is wrong beside large ones shows only when each is held to its own size.
        return [
            Yardstick(replace(arithmetic, sums=each), yardstick.fixed, integral=yardstick.integral)
            for each in dict.fromkeys([arithmetic.sums, False])
        ]

    def _interpreted(self, before: Op, after: Op) -> Suspicion:
        def record(stage: int, function: Op) -> StepRecorder | None:
            recorder, steps = StepRecorder(function), _PATIENCE * DEFAULT_STEPS
            try:
                run = self.panel.runner.interpret(
                    stage, self.inputs, listener=recorder, steps=steps, widen=self.wrong.wide
                )
            except TooMuchToRecord:
                return None
            return recorder if run.status == "ok" else None

        recording = self.pool.submit(record, self.right.stage, before)
        new = record(self.wrong.stage, after)
        if not new or not (old := recording.result()):
            return Suspicion()
        matchers = (
            ValueMatcher(old, new, self.before, self.after, self.diff, each) for each in self._yardsticks
        )
        return first_suspicion(matchers)[0]

    def _compiled(self, entry: str, found: Suspicion) -> Suspicion:
        """As deep in the calls as the values lead. `found` is what is known of the entry."""
        runner, options = self.panel.runner, self.panel.options
        fills = options.fill, self.panel.other_fill
        called = {op.symbol for op in reached(self.after, [entry])} & self.changed
        # Where only one function has changed, its callers have nothing to tell.
        pending = [self._callee(found)] if found else [*(called if len(called) == 1 else ()), entry]
        try:
            old, new = (
                runner.first_call(entry, each.stage, self.inputs, options)
                for each in (self.right, self.wrong)
            )
            varies = any(seen.varies for seen in self.wrong.observations)
            stages = CompiledStages(
                runner.compiler, self.pool, old, new, self.diff, self._yardsticks, fills, varies
            )
            tried: set[str] = set()
            while pending and len(tried) < _MOST_FUNCTIONS:
                if (name := pending.pop(0)) and name not in tried:
                    tried.add(name)
                    if deeper := stages.examine(name):
                        found, pending = deeper, [self._callee(deeper)]
            self.obstacle = ""
        except Unsupported as problem:
            self.obstacle = problem.reason
        return found
