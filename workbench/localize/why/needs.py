"""Finds the fewest earlier passes that a failure needs."""

from collections.abc import Sequence

from workbench.localize.explain import wording
from workbench.localize.why.trial import Trial
from workbench.trace.model import Trace


def earlier_changes(trial: Trial) -> list[int]:
    return [stage.index for stage in trial.trace.stages[1 : trial.stage.index] if stage.changed]


def needed_passes(trial: Trial) -> tuple[int, ...] | None:
    """Their stages. Leaving out any one of them, the failure is gone.

    None if it does not come again, or if a pass stays only because nothing could be judged without it.
    """
    answers: dict[tuple[int, ...], bool | None] = {}

    def fails(stages: Sequence[int]) -> bool | None:
        if (key := tuple(stages)) not in answers:
            trial.monitor.report("Finding the passes that it needs", detail=wording.counted(len(key), "pass"))
            answers[key] = trial.fails_last([*(trial.trace.passes[stage - 1] for stage in key), trial.step])
        return answers[key]

    if (on_input := fails(())) is not False:
        return () if on_input else None
    # A pass that changes nothing can still be needed, as one that loads a library is.
    choices = (earlier_changes(trial), list(range(1, trial.stage.index)))
    kept = next((stages for stages in choices if fails(stages)), None)
    if kept is None:
        return None
    if alone := next((stage for stage in reversed(kept) if fails([stage])), None):
        return (alone,)
    for stage in reversed(kept):
        fewer = [other for other in kept if other != stage]
        if (still := fails(fewer)) is None:
            return None
        kept = fewer if still else kept
    return tuple(kept)


def are_the_only_way(trial: Trial, needs: Sequence[int]) -> bool:
    """Whether the failure is gone once any of them is left out, even with all other earlier passes there."""
    earlier, passes = earlier_changes(trial), trial.trace.passes
    others = ([stage for stage in earlier if stage != needed] for needed in needs)
    return {*earlier} <= {*needs} or all(
        trial.fails_last([*(passes[stage - 1] for stage in stages), trial.step]) is False for stages in others
    )


def describe_needs(trace: Trace, stage: int, needs: Sequence[int], is_only_way: bool) -> str:
    name = trace.stages[stage].name
    if not needs:
        return f"It takes no earlier pass: {name} fails alike on the input itself."
    *first, last = (f"{trace.stages[each].name} (pass {each})" for each in needs)
    passes, alone = (
        f"{', '.join(first)}{' and ' * bool(first)}{last}",
        f"on the input itself, {name} does not fail that way.",
    )
    if is_only_way:
        return f"It fails only after {passes}; {alone}"
    return f"It fails after {passes}, though other earlier passes may do as well; {alone}"
