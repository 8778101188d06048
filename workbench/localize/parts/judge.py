"""Judges a program and its kernels apart, and makes one Triage of what they come to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

from workbench.errors import WorkbenchError
from workbench.execute.division import Harness
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.localize.checking import blank_checks, check_stages
from workbench.localize.explain import wording
from workbench.localize.explain.places import Places
from workbench.localize.job.own_run import weighed
from workbench.localize.model import Finding, Job, StageCheck, Triage
from workbench.localize.parts.externals import with_stand_ins
from workbench.localize.parts.functions import with_functions
from workbench.localize.parts.glimpses import IN_PART, right_at_a_glimpse
from workbench.localize.parts.kernels import MAX_USES, Kernel, harnesses_at
from workbench.localize.parts.nested import with_nested
from workbench.localize.parts.split import Judge, Split, judge_part, split_trace, with_modules
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.dumps.snapshots import LogSnapshot, Reader, read_together
from workbench.trace.model import Trace

_FOREIGN = "it is a dump of another program, which a pass compiled for its own use"
#: After so much work on kernels, about ten minutes, the others are left open.
_MAX_STEPS = 600 * DEFAULT_STEPS
_ORDER = ("wrong", "not run", "right")


def check_in_parts(job: Job, places: Places, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    """As `check_stages`, in parts where a pack divides the program, or where it cannot run as a whole."""

    def judge(job: Job, trace: Trace, hidden: Sequence[int] = ()) -> Triage:
        own = places if trace is places.trace else Places(trace)
        return check_stages(job, own, toolchain, monitor, hidden)

    if not job.checks.script and (split := split_trace(places.trace)):
        triage = replace(_divided(job, places, split, judge, toolchain, monitor), job=job)
        return with_nested(
            triage, split.foreign, lambda job, trace: check_in_parts(job, Places(trace), toolchain, monitor)
        )
    triage = weighed(with_stand_ins(judge(job, places.trace), judge))
    # A sweep comes to each of the other functions by itself.
    is_final = places.trace.failed or job.checks.in_sweep
    return triage if is_final else with_functions(triage, judge, toolchain, monitor)


def _divided(
    job: Job,
    places: Places,
    split: Split,
    judge: Callable[..., Triage],
    toolchain: Toolchain | None,
    monitor: Monitor,
) -> Triage:
    read_together((places.trace.stages[index].ir for index in split.whole), all_needed=True)
    options = replace(job.checks.run, compiles=bool(job.checks.run.lowering))
    harnesses: dict[int, Sequence[Harness]] = {}
    right_ends: dict[Harness, Triage] = {}
    changed = (stage.index for stage in places.trace.stages[1:] if stage.changed)
    in_part = partial(judge, hidden=[index for index in changed if index not in split.whole])
    # A fault that lasts is found from the last stages, at a tenth of the work of running them all.
    for bisect in dict.fromkeys([not job.checks.all_stages, job.checks.bisect]):
        own = replace(job, checks=replace(job.checks, run=options, bisect=bisect))
        triage = _Parts(own, places, split, in_part, toolchain, monitor, harnesses, right_ends).judged()
        if triage.finding.culprit:
            break
        runs = all(triage.checks[start].mark in ("input", "right") for start in harnesses)
        if harnesses and runs and not any(harnesses.values()):
            # The program runs, but its kernels were already too far lowered to show what they take.
            stages = (
                stage for changed in split.kernels.values() for texts in changed.values() for stage in texts
            )
            joined = replace(split, whole=sorted({*split.whole, *stages}), kernels={})
            return _divided(job, places, joined, judge, toolchain, monitor)
    return triage


def _is_wrong(finding: Finding) -> bool:
    return bool(finding.culprit or finding.fault or finding.mismatches)


def _last_suspect(finding: Finding) -> int:
    return finding.culprit.stage if finding.culprit else max(finding.suspects, default=0)


@dataclass(eq=False)
class _Parts:
    job: Job
    places: Places
    split: Split
    judge: Judge
    toolchain: Toolchain | None
    monitor: Monitor
    #: The uses of kernels, by the stage at which they were recorded.
    harnesses: dict[int, Sequence[Harness]]
    #: The uses whose last stage is right, each with the triage that says so.
    right_ends: dict[Harness, Triage]
    #: The work that the kernels have taken.
    steps: int = 0
    #: The marks of the stages that are not judged as whole programs.
    marks: dict[int, StageCheck] = field(default_factory=dict)
    #: Those of them that nothing vouches for.
    open: set[int] = field(default_factory=set)
    unchecked: list[str] = field(default_factory=list)
    #: The kernels in which nothing is wrong or open.
    cleared: set[str] = field(default_factory=set)

    def judged(self) -> Triage:
        trace, split = self.places.trace, self.split
        modules = {index: ir for index in split.whole if (ir := trace.stages[index].ir)}
        lacking = [stage.index for stage in trace.stages if not stage.ir or stage.status != "ok"]
        whole = weighed(self.judge(self.job, with_modules(trace, modules, lacking)))
        self.leave(split.closed)
        self.marks |= dict.fromkeys(split.foreign, StageCheck("not run", _FOREIGN))
        end = _last_suspect(whole.finding) if _is_wrong(whole.finding) else len(trace.stages)
        wrong = self.first_wrong_kernel(whole, end)
        checks = [self.marks.get(index, check) for index, check in enumerate(whole.checks)]
        for stage, blank in zip(trace.stages, blank_checks(trace), strict=True):
            if stage.changed and checks[stage.index].mark == "unchanged":
                checks[stage.index] = blank
        triage = replace(whole, trace=trace, checks=tuple(checks))
        return self.with_kernel(triage, *wrong) if wrong else replace(triage, finding=self.concluded(whole))

    def leave(self, reasons: Mapping[int, str]) -> None:
        """Leave these stages open."""
        self.open.update(reasons)
        for reason, group in groupby(reasons, reasons.__getitem__):
            stages = list(group)
            self.marks |= dict.fromkeys(stages, StageCheck("not run", reason))
            self.unchecked.append(
                f"{wording.stage_list(stages).capitalize()} could not be checked: {reason}."
            )

    def first_wrong_kernel(self, whole: Triage, end: int) -> tuple[Kernel, Triage] | None:
        """Only the stages before `end` are judged, and before any that is wrong."""
        kernels, wrong = list(self.kernels(whole, end)), None
        ends = [kernel.only([max(kernel.changes)]) for kernel in kernels] if self.job.checks.bisect else []
        read_together([ir for each in ends for ir in each.modules.values()], all_needed=True)
        for number, kernel in enumerate(kernels):
            self.monitor.report("Judging kernels", number, len(kernels), kernel.harness.title)
            if not (kernel := kernel.before(end)).changes:
                continue
            if self.steps > _MAX_STEPS and not self.job.checks.all_stages:
                self.leave(
                    dict.fromkeys(kernel.changes, "the kernels before took too much work; --all runs it")
                )
                continue
            if ends and not ((last := self.judged_kernel(ends[number])) and _is_wrong(last.finding)):
                if last and last.finding.verdict == "ok":
                    self.right_ends[kernel.harness] = last
                continue
            read_together(kernel.modules.values(), all_needed=True)
            if kernel.harness in self.right_ends and self.is_right_inside(kernel):
                continue
            triage = self.judged_kernel(kernel)
            if triage and _is_wrong(triage.finding) and _last_suspect(triage.finding):
                wrong, end = (kernel, triage), _last_suspect(triage.finding)
        return wrong

    def is_right_inside(self, kernel: Kernel) -> bool:
        """For a kernel whose last stage is right. The stages that a glimpse does not clear run in full."""
        last = self.right_ends[kernel.harness]
        ends = [stage for stage in kernel.changes if last.trace.stages[stage].changed]
        inner = [stage for stage in kernel.changes if stage not in ends]
        marks, steps = right_at_a_glimpse(kernel, inner, self.job.checks, self.toolchain, self.monitor)
        self.steps += steps
        if rest := [stage for stage in inner if stage not in marks]:
            triage = self.judged_kernel(kernel.only([*rest, *ends]))
            if triage and _is_wrong(triage.finding):
                return False
        else:
            self.cleared.add(kernel.harness.title)
            marks |= {stage: last.checks[stage] for stage in ends}
        self.mark(marks)
        return True

    def mark(self, marks: Mapping[int, StageCheck]) -> None:
        """A stage is as bad as the worst use of its kernel."""
        for stage, check in marks.items():
            both = replace(check, run=None), self.marks.get(stage, replace(check, run=None))
            self.marks[stage] = min(both, key=lambda each: _ORDER.index(each.mark))

    def kernels(self, whole: Triage, end: int) -> Iterator[Kernel]:
        trace, division = self.places.trace, self.split.division
        for start in (start for start in self.split.kernels if start < end):
            ir = trace.stages[start].ir
            assert ir
            reader = (
                ir.reader
                if isinstance(ir, LogSnapshot)
                else Reader(self.toolchain, trace.input_name, self.job.limits, ir.constants)
            )
            if start not in self.harnesses:
                self.harnesses[start] = harnesses_at(start, whole, division, self.toolchain, self.monitor)
            for symbol, changes in self.split.kernels[start].items():
                uses = [harness for harness in self.harnesses[start] if harness.symbol == symbol]
                if not uses:
                    self.leave(dict.fromkeys(changes, f"no run of the program got to @{symbol}"))
                if len(uses) > MAX_USES:
                    self.unchecked.append(
                        f"@{symbol} is used in {len(uses)} ways, of which {MAX_USES} were checked."
                    )
                yield from (Kernel(use, start, changes, trace, division, reader) for use in uses[:MAX_USES])

    def judged_kernel(self, kernel: Kernel) -> Triage | None:
        title = kernel.harness.title
        try:
            triage = judge_part(
                self.judge, self.job, kernel.trace, kernel.harness.entry, kernel.harness.inputs
            )
        except WorkbenchError as error:
            self.leave(dict.fromkeys(kernel.changes, f"{title} cannot run alone ({error})"))
            return None
        finding = triage.finding
        # It ran in the program, so it is our harness or its inputs that are at fault.
        if finding.verdict == "input-fault":
            self.leave(dict.fromkeys(kernel.changes, f"{title} does not run alone"))
            return None
        self.steps += sum(check.run.steps for check in triage.checks if check.run)
        self.mark({stage: triage.checks[stage] for stage in kernel.changes})
        if not _is_wrong(finding):
            self.open.update(finding.suspects)
            self.cleared.update([title] * (finding.verdict == "ok"))
            said = [finding.summary] * (finding.verdict != "ok" and not finding.unchecked)
            self.unchecked += [f"In {title}: {text}" for text in (*said, *finding.unchecked)]
        return triage

    def with_kernel(self, triage: Triage, kernel: Kernel, own: Triage) -> Triage:
        """The outputs that are shown are then the kernel's."""
        finding, title = kernel.in_program(own.finding, self.places), kernel.harness.title
        values = (
            "generated values" if kernel.harness.inputs is None else "the values that reach it in the program"
        )
        alone = (
            f"{title[0].upper()}{title[1:]} was run alone, on {values}, "
            f"and held against what it was at stage {kernel.start}."
        )
        finding = replace(
            finding, summary=f"In {title}: {finding.summary}", evidence=(*finding.evidence, alone)
        )
        checks = [
            own.checks[index] if index and kernel.trace.stages[index].changed else replace(check, run=None)
            for index, check in enumerate(triage.checks)
        ]
        return replace(
            triage, finding=finding, checks=tuple(checks), expected=own.expected, part=kernel.part(own)
        )

    def concluded(self, whole: Triage) -> Finding:
        """A whole stage answers for the open ones before it: it clears them, or shares the suspicion with them."""
        trace, finding = self.places.trace, whole.finding
        wrong = _last_suspect(finding) if _is_wrong(finding) else len(trace.stages)
        right = max(
            (index for index, check in enumerate(whole.checks[:wrong]) if check.mark == "right"), default=0
        )
        open_ = {stage for stage in self.open if right < stage < wrong}
        said = finding.verdict == "ok" or open_ or finding.suspects
        if glimpsed := sum(check.detail == IN_PART for check in self.marks.values()):
            self.unchecked.append(
                f"In {wording.counted(glimpsed, 'stage')} of kernels whose last stage is right, only some "
                "workgroups ran; --all runs them all."
            )
        finding = replace(finding, unchecked=(*finding.unchecked, *(self.unchecked if said else ())))
        kernels = (
            f"{wording.counted(len(self.cleared), 'kernel')} ran alone too, and none went wrong."
            * bool(self.cleared)
        )
        if not open_:
            return (
                replace(finding, summary=f"{finding.summary} {kernels}".strip())
                if finding.verdict == "ok"
                else finding
            )
        suspects = tuple(
            sorted({*open_, *finding.suspects, *([finding.culprit.stage] if finding.culprit else ())})
        )
        if _is_wrong(finding):
            summary = wording.range_of_suspects(trace, wrong, suspects, input_too=False)
            advice = "Read the diffs of those passes, or try the same command with another build or target."
            return replace(
                finding,
                verdict="inconclusive",
                summary=summary,
                culprit=None,
                suspects=suspects,
                places=(),
                next_step=advice,
            )
        last = max((index for index, check in self.marks.items() if check.mark == "right"), default=0)
        summary = wording.unchecked_passes(
            trace, suspects, max(right, last) if max(right, last) < suspects[0] else None
        )
        advice = finding.next_step
        if self.split.closed and max(self.split.closed) > max(self.split.whole, default=0):
            advice = "Give the compiler's command after --, so that the module that it writes runs as the last stage."
        return replace(
            finding,
            verdict="inconclusive",
            summary=f"{summary} {kernels}".strip(),
            suspects=suspects,
            next_step=advice,
        )
