"""A comparison in words: the cells of its table and the sentences around it, for every output to share."""

from dataclasses import dataclass

from workbench.ir_diff import diff
from workbench.ir_diff.text import diff_text
from workbench.localize.checks.owners import describe_owner
from workbench.localize.explain.wording import counted, sentence
from workbench.variants.model import Measured, Parting, StageTime, Threshold, Times, Variant, duration
from workbench.variants.parting import compared

COLUMNS = ("variant", "accuracy", "error", "compile", "run", "spread", "speed-up")
STAGE_COLUMNS = ("stage", "run", "spread", "change", "")
#: With a wider spread than this, the reader is told not to trust small differences.
_NOISY = 0.15
_DIFF_LINES, _LONGEST_LINE = 40, 200


@dataclass(frozen=True)
class Remark:
    variant: str
    text: str
    #: Whether it says why the variant is not right.
    is_problem: bool = False
    #: Lines to show as they are.
    detail: str = ""


def cells(measured: Measured, variant: Variant) -> tuple[str, ...]:
    times, speedup, compiling = variant.times, measured.speedup(variant), variant.compile_seconds
    is_reference = variant.is_reference
    return (
        variant.name,
        "reference" if is_reference and variant.state == "right" else variant.state,
        "" if variant.error is None or is_reference else f"{variant.error:.1e}" if variant.error else "0",
        "" if compiling is None else duration(compiling),
        *_run_cells(times),
        "baseline" if variant.name == measured.baseline else "" if speedup is None else _speed(speedup),
    )


def stage_cells(each: StageTime) -> tuple[str, ...]:
    change = each.change
    words = _speed(1 / change) if change else ""
    remark = each.problem or ("after our lowering" if each.times and each.times.lowered else "")
    return (f"{each.stage} {each.name}", *_run_cells(each.times), words, remark)


def _run_cells(times: Times | None) -> tuple[str, str]:
    if not times:
        return "", ""
    return duration(times.median), f"±{times.spread:.0%}" if len(times.samples) > 2 else ""


def factor(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 9.95 else f"{ratio:#.2g}x"


def _speed(speedup: float) -> str:
    return f"{factor(speedup)} faster" if speedup >= 1 else f"{factor(1 / speedup)} slower"


def stage_summary(stages: tuple[StageTime, ...]) -> str:
    slower = [each for each in stages if each.change and each.change > 1]
    if not slower:
        timed = sum(bool(each.times) for each in stages)
        return (
            "No pass made the code clearly slower."
            if timed > 1
            else "Too few stages could be timed to compare."
        )
    worst = max(slower, key=lambda each: each.change or 0)
    earlier = stages[: stages.index(worst)]
    before = next(each for each in reversed(earlier) if each.times)
    assert worst.change and before.times
    who = f"Pass {worst.stage}, {worst.name},"
    who = who if before is earlier[-1] else f"One of passes {before.stage + 1} to {worst.stage}"
    lowers = worst.times and set(before.times.lowered) - set(worst.times.lowered)
    caveat = " It lowers ops that our own lowering handled in the stage before." * bool(lowers)
    return f"{who} made the code {factor(worst.change)} slower.{caveat}"


def verdict(measured: Measured) -> str:
    """What follows the outcome."""
    return " ".join(filter(None, [_accuracy(measured), _fastest(measured)]))


def _fastest(measured: Measured) -> str:
    """Of the variants that are right. One whose timings overlap with it is named too."""
    timed = [(v.times, v.name) for v in measured.variants if v.times and v.state == "right"]
    if not timed or len(measured.variants) < 2:
        return ""
    (best, name), *others = sorted(timed, key=lambda pair: pair[0].median)
    reach = best.median * (1 + best.spread)
    close = [other for times, other in others if times.median * (1 - times.spread) <= reach]
    rivals = f", but not clearly faster than {' or '.join(close)}" * bool(close)
    return f"The fastest right variant is {name}{rivals}."


def _accuracy(measured: Measured) -> str:
    endings = {"wrong": "is wrong", "failed": "did not get to its end", "not checked": "could not be checked"}
    parts = [f"variant {v.name} {endings[v.state]}" for v in measured.variants if v.state != "right"]
    missed = sum(each.outcome == "failed" for each in measured.thresholds)
    unsure = sum(each.outcome == "inconclusive" for each in measured.thresholds)
    parts += [f"{counted(missed, 'threshold')} missed"] * bool(missed)
    parts += [f"{counted(unsure, 'threshold')} not decided"] * bool(unsure)
    if parts:
        text = "; ".join(parts)
        return sentence(text[0].upper() + text[1:])
    held = ", and every threshold holds" * bool(measured.thresholds)
    return f"{'All variants are' if len(measured.variants) > 1 else 'The variant is'} right{held}."


def threshold_text(each: Threshold) -> str:
    is_speed = each.kind == "min_speedup"
    wanted = f"a speed-up of at least {each.limit:g}x" if is_speed else f"an error of at most {each.limit:g}"
    if each.measured is None:
        return f"{each.variant} needs {wanted}, which could not be measured."
    figure = f"{each.measured:.3g}{'x' * is_speed}"
    scatter = " The timings scatter across the limit: repeat more, on a quiet machine."
    return f"{each.variant} needs {wanted}, and has {figure}.{scatter * (each.outcome == 'inconclusive')}"


def remarks(measured: Measured) -> list[Remark]:
    returns = {v.name: _returns(v) for v in measured.variants if v.triage and v.times}
    found: list[Remark] = []
    for variant in measured.variants:
        name, times, triage = variant.name, variant.times, variant.triage
        found += [Remark(name, variant.problem, is_problem=True)] * bool(variant.problem)
        if triage and variant.state != "right":
            reasons = [
                *(each.description for each in triage.finding.mismatches[:1]),
                *triage.finding.unchecked[:1],
            ]
            found += [Remark(name, text, is_problem=True) for text in reasons]
        if variant.parting:
            found.append(_parting(measured, variant, variant.parting))
        texts = [returns[name]] if name in returns and len(set(returns.values())) > 1 else []
        notes = triage.notes if triage else ()
        said = any(note.topic == "ownership" and note.stage for note in notes)
        texts = texts * (not said) + [note.text for note in notes]
        if times and times.lowered:
            texts.append(
                f"Its pipeline ends before LLVM, so our reference lowering converted {', '.join(times.lowered)}, "
                "without optimising. The times include that choice."
            )
        if times and times.threads and (times.threads > 1 or (triage and triage.job.checks.run.threads)):
            texts.append(f"It ran on {counted(times.threads, 'thread')}.")
        if times and times.setup_seconds:
            texts.append(
                "The run time is that of the driver's last call. "
                f"Those before it took {duration(times.setup_seconds)}, once."
            )
        found += [Remark(name, text) for text in texts if text]
    return found


def _returns(variant: Variant) -> str:
    """Who owns its results at its last stage."""
    assert variant.triage
    last = max(stage.index for stage in variant.triage.trace.stages if stage.changed)
    run = variant.triage.checks[last].run
    if run and not run.results:
        return "It returns nothing, and writes to buffers that the caller owns."
    owners = [(index, owner) for index, owner in enumerate(run.ownership if run else ()) if owner]
    return " ".join(f"Result {index} is {describe_owner(owner)}." for index, owner in owners[:3])


def _parting(measured: Measured, variant: Variant, parting: Parting) -> Remark:
    other = measured.variant(parting.other)
    if not parting.summary or not variant.triage or not other.triage:
        return Remark(variant.name, f"Its IR is the same as that of {other.name} at every stage.")
    own, theirs = variant.triage.trace, other.triage.trace
    here, there = (
        "the end" if index is None else f"stage {index} ({trace.stages[index].name})"
        for trace, index in ((own, parting.stage), (theirs, parting.other_stage))
    )
    how = {
        None: f"at {here}, against {there} there",
        "own": f"at {here}, which {other.name} does not run there",
        "other": f"by leaving out {there} of {other.name}",
    }[parting.extra_pass]
    left, right = compared(parting, own, theirs)
    lines = diff_text(diff(left, right), left, right, (other.name, variant.name), context=1).splitlines()
    shown = [line[:_LONGEST_LINE] for line in lines[:_DIFF_LINES]]
    shown += [f"... and {len(lines) - _DIFF_LINES} more lines"] * (len(lines) > _DIFF_LINES)
    text = sentence(f"Its IR first parts from that of {other.name} {how}: {parting.summary}")
    return Remark(variant.name, text, detail="\n".join(shown))


def method(measured: Measured) -> list[str]:
    """How the figures came about."""
    timed = [variant.times for variant in measured.variants if variant.times]
    lines = []
    if measured.reference:
        lines.append(
            f"Error: the largest, relative to the largest magnitude, against {measured.reference}, on one set of "
            f"{measured.inputs} inputs."
        )
    if timed:
        counts = sorted({len(times.samples) for times in timed})
        calls = counted(counts[0], "call") if len(counts) == 1 else f"{counts[0]} to {counts[-1]} calls"
        lines.append(
            f"Run: the median of {calls} after {timed[0].warmup + 1} to warm up, without memory guards, and with "
            f"LLVM at -O3 in the JIT; on {measured.machine}. Spread: half the range between the quartiles."
        )
        untimed = any(v.triage and v.times and v.pass_seconds is None for v in measured.variants)
        lines.append(
            "Compile: the passes and the JIT."
            + " Passes that their toolchain does not time are left out." * untimed
        )
    if any(variant.times and not variant.triage for variant in measured.variants):
        lines.append("A Python function runs in this process, on as many threads as its libraries choose.")
    if any(times.spread > _NOISY for times in timed):
        lines.append(
            "The timings scatter widely. The machine may be busy, so do not trust small differences."
        )
    return lines


def next_step(measured: Measured) -> str:
    name = next((v.name for v in measured.variants if v.state != "right" and v.triage), None)
    if name is None:
        return ""
    return (
        f"comparison.cases[{name!r}] opens its triage. In a shell, run `workbench triage` on its module and "
        "pipeline, with the same options."
    )
