"""Judges a program and its kernels apart, and makes one Triage of what they come to."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby

from workbench.errors import WorkbenchError
from workbench.localize.checking import blank_checks, check_stages
from workbench.localize.explain import wording
from workbench.localize.explain.places import Places
from workbench.localize.job.own_run import weighed
from workbench.localize.model import Finding, Job, StageCheck, Triage
from workbench.localize.parts.externals import with_stand_ins
from workbench.localize.parts.functions import with_functions
from workbench.localize.parts.kernels import MAX_USES, Kernel, harnesses_at, kernels_of
from workbench.localize.parts.split import Judge, Split, judge_part, split_trace, with_modules
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.dumps.snapshots import LogSnapshot, Reader, read_together
from workbench.trace.model import Trace

_FOREIGN = "it is a dump of another program, which a pass compiled for its own use"
_ORDER = ("wrong", "not run", "right")


def check_in_parts(job: Job, places: Places, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    """As `check_stages`, in parts where a pack divides the program, or where it cannot run as a whole."""

    def judge(job: Job, trace: Trace) -> Triage:
        return check_stages(job, places if trace is places.trace else Places(trace), toolchain, monitor)

    if not job.checks.script and (split := split_trace(places.trace)):
        options = replace(job.checks.run, compiles=bool(job.checks.run.lowering))
        own = replace(job, checks=replace(job.checks, run=options))
        return replace(_Parts(own, places, split, judge, toolchain, monitor).judged(), job=job)
    triage = weighed(with_stand_ins(judge(job, places.trace), judge))
    return triage if places.trace.failed else with_functions(triage, judge, toolchain, monitor)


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
        read_together(modules.values(), all_needed=True)
        lacking = [stage.index for stage in trace.stages if not stage.ir or stage.status != "ok"]
        whole = weighed(self.judge(self.job, with_modules(trace, modules, lacking)))
        self.leave(split.closed, split.closed.items())
        self.marks |= dict.fromkeys(split.foreign, StageCheck("not run", _FOREIGN))
        end = _last_suspect(whole.finding) if _is_wrong(whole.finding) else len(trace.stages)
        wrong = self.first_wrong_kernel(whole, end)
        checks = [self.marks.get(index, check) for index, check in enumerate(whole.checks)]
        for stage, blank in zip(trace.stages, blank_checks(trace), strict=True):
            if stage.changed and checks[stage.index].mark == "unchanged":
                checks[stage.index] = blank
        triage = replace(whole, trace=trace, checks=tuple(checks))
        return self.with_kernel(triage, *wrong) if wrong else replace(triage, finding=self.concluded(whole))

    def leave(self, stages: Iterable[int], reasons: Iterable[tuple[int, str]]) -> None:
        self.open.update(stages)
        for reason, group in groupby(reasons, lambda each: each[1]):
            numbers = [stage for stage, _ in group]
            self.marks |= dict.fromkeys(numbers, StageCheck("not run", reason))
            self.unchecked.append(
                f"{wording.stage_list(numbers).capitalize()} could not be checked: {reason}."
            )

    def first_wrong_kernel(self, whole: Triage, end: int) -> tuple[Kernel, Triage] | None:
        """Only the stages before `end` are judged, and before any that is wrong."""
        trace, division, wrong = self.places.trace, self.split.division, None
        for start, changed in self.split.kernels.items():
            if start >= end:
                break
            ir = trace.stages[start].ir
            assert ir
            reader = (
                ir.reader
                if isinstance(ir, LogSnapshot)
                else Reader(self.toolchain, trace.input_name, self.job.limits, ir.constants)
            )
            harnesses = harnesses_at(start, whole, division, self.toolchain, self.monitor)
            for number, (symbol, texts) in enumerate(changed.items()):
                self.monitor.report("Judging kernels", number, len(changed), symbol)
                texts = {stage: text for stage, text in texts.items() if stage < end}
                uses = [harness for harness in harnesses if harness.symbol == symbol]
                if not uses:
                    self.leave(texts, ((stage, f"no run of the program got to @{symbol}") for stage in texts))
                if len(uses) > MAX_USES:
                    self.unchecked.append(
                        f"@{symbol} is used in {len(uses)} ways, of which {MAX_USES} were checked."
                    )
                for kernel in kernels_of(
                    trace, start, texts, uses[:MAX_USES] if texts else (), division, reader
                ):
                    triage = self.judged_kernel(kernel, texts)
                    if triage and _is_wrong(triage.finding) and 0 < _last_suspect(triage.finding) < end:
                        wrong, end = (kernel, triage), _last_suspect(triage.finding)
        return wrong

    def judged_kernel(self, kernel: Kernel, stages: Iterable[int]) -> Triage | None:
        title = kernel.harness.title
        try:
            triage = judge_part(
                self.judge, self.job, kernel.trace, kernel.harness.entry, kernel.harness.inputs
            )
        except WorkbenchError as error:
            self.leave(stages, ((stage, f"{title} cannot run alone ({error})") for stage in stages))
            return None
        finding = triage.finding
        if (
            finding.verdict == "input-fault"
        ):  # It ran in the program, so our harness or its inputs are at fault.
            self.leave(stages, ((stage, f"{title} does not run alone") for stage in stages))
            return None
        for stage in stages:
            own = replace(triage.checks[stage], run=None)
            self.marks[stage] = min(
                own, self.marks.get(stage, own), key=lambda check: _ORDER.index(check.mark)
            )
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
        if self.split.closed and max(self.split.closed) > max(self.split.whole):
            advice = "Give the compiler's command after --, so that the module that it writes runs as the last stage."
        return replace(
            finding,
            verdict="inconclusive",
            summary=f"{summary} {kernels}".strip(),
            suspects=suspects,
            next_step=advice,
        )
