"""Turns runs of an opt binary into outcomes."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from workbench.ir.constants import ELIDED
from workbench.ir.locations import OpRef, label
from workbench.ir.relabel import op_ids, relabel, without_locations
from workbench.ir.scan import quote
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir.spans import op_spans
from workbench.toolchain.bindings.live_module import OWN_WORK_SECONDS, plan_work
from workbench.toolchain.inputs.source import fatal_input, invalid_input, is_verifier_error, unreadable
from workbench.toolchain.model import Diagnostic, Limits, Measure, Outcome, Pass, Source, Status
from workbench.toolchain.opt import reprint
from workbench.toolchain.opt.run import SNAPSHOT_FILE, Plan, Print, Run, Runner, pipeline_flag
from workbench.toolchain.printed import read_diagnostics
from workbench.toolchain.process.watch import run_program

#: The module goes in through a pipe: a pass may put locations into the IR, and a temporary path would vary.
_STDIN = "<stdin>"
_SNAPSHOT_LOCATION = re.compile(rf'"[^"\n]*{SNAPSHOT_FILE}(\d+)":(\d+):\d+')
_SNAPSHOT_POSITION = re.compile(rf"^.*{SNAPSHOT_FILE}(\d+):(\d+):\d+(?=: )", re.M)


class Labels:
    """Translates the locations of one run: a line of a snapshot file to a label, stdin to its name."""

    def __init__(self, name: str) -> None:
        self._name = name
        #: For each snapshot file, the stage that it shows and the op on each line.
        self.snapshots: list[tuple[int, dict[int, int]]] = []

    def in_ir(self, text: str) -> str:
        text = text.replace(quote(_STDIN), quote(self._name))
        return _SNAPSHOT_LOCATION.sub(lambda found: label(op) if (op := self._op(found)) else "unknown", text)

    def in_output(self, text: str) -> str:
        if SNAPSHOT_FILE in text:
            text = _SNAPSHOT_POSITION.sub(
                lambda found: label(op).replace('"', "") if (op := self._op(found)) else "<unknown>:0", text
            )
        return self.in_ir(text).replace(_STDIN, self._name)

    def _op(self, found: re.Match[str]) -> OpRef | None:
        stage, ids = self.snapshots[int(found[1])] if int(found[1]) < len(self.snapshots) else (0, {})
        return OpRef(stage, ids[int(found[2])]) if int(found[2]) in ids else None


class Stages:
    """One module on its way through an opt binary, in one run or several."""

    def __init__(self, runner: Runner, source: Source, toolchain: str) -> None:
        self.runner, self.source, self.toolchain = runner, source, toolchain
        self.constants = runner.constants
        self.module = b""
        self.without_data = {ELIDED}
        if isinstance(source.data, str):
            bare = self.constants.extract_input(source.data)
            self.without_data.update(self.constants.missing(bare))
            runner.lines = bare.count("\n")
        #: The last stage that changed the module: its number, snapshot, bare generic form and op lines.
        self.last: tuple[int, Snapshot, str, dict[int, int]] | None = None

    def advance(
        self, data: str | bytes, first: int, groups: Sequence[Sequence[Pass]], relocate: bool
    ) -> Generator[Outcome]:
        """The outcome of reading `data` as stage `first`, then of each group, as they come."""
        self.module = data.encode(errors="replace") if isinstance(data, str) else data
        plan = Plan([("", 0), *map(self._pipeline, groups)], relocate)
        run, labels, given = Run(), Labels(self.source.name), 0

        def report(done: int) -> None:
            if done < len(groups):
                self.runner.monitor.report("Running passes", first + done, None, groups[done][0].name)

        with closing(self.runner.stream(self.module, plan, run, report)) as pauses:
            for _ in pauses:
                yield from self._outcomes(run.prints, given, first, plan, labels)
                given = len(run.prints)
        if not run.prints:
            yield self._unread(run, labels, Source(data, self.source.name))
            return
        measured = tuple(Measure(step.seconds, step.statistics) for step in run.prints[1:given])
        for outcome in self._outcomes(run.prints, given, first, plan, labels):
            yield replace(outcome, earlier=measured)
            measured = ()
        if run.failed:
            yield replace(self._failure(run, plan, first + len(run.prints), labels), earlier=measured)

    def whole(self, data: str | bytes, passes: Sequence[Pass], verify: bool, threads: bool) -> Outcome:
        """The outcome of all passes in one go."""
        self.module = data.encode(errors="replace") if isinstance(data, str) else data
        groups = [("", 0), *[self._pipeline(passes)] * bool(passes)]
        plan = Plan(groups, only_last=True, verify=verify, threads=threads)
        run, labels = self.runner.run(self.module, plan), Labels(self.source.name)
        if not run.prints:
            return self._unread(run, labels, Source(data, self.source.name))
        labels.snapshots = [(0, {})] * (len(groups) - 1)
        if run.failed:
            return self._failure(run, plan, len(run.prints), labels)
        self.last = None
        (outcome,) = self._outcomes(run.prints, len(groups) - 1, 1 - len(groups), plan, labels)
        # MLIR prints invalid IR in generic form.
        is_invalid = not verify and outcome.ir and outcome.ir.text.startswith('"')
        return replace(outcome, status="verifier") if is_invalid else outcome

    def _outcomes(
        self, prints: Sequence[Print], start: int, first: int, plan: Plan, labels: Labels
    ) -> Iterator[Outcome]:
        """Those of the prints from `start` on. Print 0 is stage `first`."""
        shown = list(enumerate(prints[start:], first + start))
        bare = [without_locations(step.generic) for _, step in shown]
        before = [self.last[2] if self.last else None, *bare]
        changed = {stage: step for (stage, step), a, b in zip(shown, before, bare, strict=False) if a != b}
        forms = reprint.custom_forms(self.runner, {n: s.generic for n, s in changed.items() if not s.custom})
        for (stage, step), generic in zip(shown, bare, strict=True):
            diagnostics, stderr = read_diagnostics(labels.in_output(step.output))
            if stage in changed:
                self._find_data(step.generic, plan.groups[: stage - first + 1])
                custom = step.custom or forms.get(stage)
                self.last = stage, self._snapshot(step.generic, custom, labels), generic, op_ids(generic)
            assert self.last
            labels.snapshots.append((self.last[0], self.last[3]))
            seconds = step.seconds if stage > first else None
            yield Outcome("ok", self.last[1], seconds, diagnostics, stderr, statistics=step.statistics)

    def next_input(self, relocate: bool) -> str:
        """The last stage as text for another run."""
        assert self.last and self.last[1].structure
        generic = self.last[1].structure.generic
        return self.constants.restore(relabel(generic, self.last[0]) if relocate else generic)

    def _pipeline(self, group: Sequence[Pass]) -> tuple[str, int]:
        work = plan_work(group, self.runner.scratch)
        return ",".join(text.removeprefix("builtin.module(")[:-1] for _, text, *_ in work), len(group)

    def _snapshot(self, generic: str, custom: str | None, labels: Labels) -> Snapshot:
        shown = custom or relabel(generic, 0)
        return Snapshot(
            without_locations(shown),
            self.constants,
            lambda: Structure(labels.in_ir(generic), op_spans(labels.in_ir(shown))),
        )

    def _unread(self, run: Run, labels: Labels, source: Source) -> Outcome:
        assert run.failed
        errors, rest = read_diagnostics(labels.in_output(run.failed.output))
        if run.death:
            raise fatal_input(source, self.toolchain, run.death.ending, rest)
        if invalid := invalid_input(source, errors, self.constants):
            return invalid
        raise unreadable(source, errors or [Diagnostic("error", rest.strip())], self.toolchain)

    def _failure(self, run: Run, plan: Plan, stage: int, labels: Labels) -> Outcome:
        """The tool says "failed" for a pass and for the verifier alike, so run again without the verifier."""
        assert run.failed
        diagnostics, stderr = read_diagnostics(labels.in_output(run.failed.output))
        if run.death:
            return Outcome(run.death.status, None, None, diagnostics, stderr, run.death.ending)
        groups = plan.groups[: len(run.prints) + 1]
        single = groups[-1][1] == 1
        # The dump of a failure excludes all other dumps, and a run that does not relocate needs those.
        if not plan.relocate:
            groups = [("", 0), (",".join(text for text, _ in groups if text), sum(n for _, n in groups))]
        again = self.runner.run(
            self.module,
            Plan(
                groups,
                only_last=plan.only_last or not plan.relocate,
                verify=plan.verify and not single,
                dump_failure=True,
            ),
        )
        generic = (again.failed or again.prints[-1]).generic
        errors = [error for error in diagnostics if error.severity == "error"]
        status: Status = "verifier" if errors and is_verifier_error(errors[0]) else "pass-failure"
        if not generic:
            return Outcome(status, None, None, diagnostics, stderr)
        custom, own_errors = reprint.verify(self.runner, generic, 0 if plan.only_last else stage)
        if again.failed and (single or custom):
            status = "pass-failure"
        elif own_errors:
            status = "verifier"
            if not plan.only_last:
                diagnostics = (*(d for d in diagnostics if d.severity != "error"), *own_errors)
        elif not again.failed and not custom:
            status = "verifier"
        return Outcome(status, self._snapshot(generic, custom, labels), None, diagnostics, stderr)

    def _find_data(self, generic: str, groups: Sequence[tuple[str, int]]) -> None:
        """Prints leave out the data of resources. Fetch that of bytecode, and of a resource that a pass made."""
        if not set(self.constants.missing(generic)) - self.without_data:
            return
        runner, pipeline = self.runner, ",".join(text for text, _ in groups if text)
        argv = [*runner.binary.argv, "--mlir-print-op-generic"]
        argv += [pipeline_flag(f"builtin.module({pipeline})", runner.scratch)]
        argv += runner.binary.known("--mlir-disable-threading")
        seconds = OWN_WORK_SECONDS + runner.limits.seconds * len(groups)
        done = run_program(argv, Limits(seconds, runner.limits.memory_mb), runner.monitor, self.module)
        self.constants.extract(done.stdout.decode(errors="replace"))
        self.without_data.update(self.constants.missing(generic))
