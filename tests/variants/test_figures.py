"""What is made of given timings. Nothing here reads a clock."""

import pytest

from workbench.variants.gate import Gate
from workbench.variants.model import Measured, StageTime, Times, Variant, duration
from workbench.variants.stages import _change
from workbench.views.comparison import cells, stage_summary, verdict

STEADY = Times((1.0, 1.0, 1.0, 1.0, 50.0))


@pytest.mark.parametrize(
    ("samples", "outcome"),
    [
        ((0.5, 0.5, 0.5), "ok"),
        ((0.6, 0.6, 0.6), "failed"),
        ((0.3, 0.6, 0.7), "inconclusive"),
        ((), "inconclusive"),
    ],
)
def test_a_speed_up_is_missed_only_beyond_the_scatter(samples, outcome):
    variants = (
        Variant("old", "right", times=STEADY),
        Variant("new", "right", times=Times(samples) if samples else None),
    )
    [threshold] = Gate.of(["old", "new"], "old", 2, None).thresholds(Measured(variants, "old", "", ""))
    assert (threshold.variant, threshold.outcome) == ("new", outcome)
    assert Measured(variants, "old", "", "", thresholds=(threshold,)).outcome == outcome


@pytest.mark.parametrize(("later", "outcome", "calls"), [(1.0, "ok", 6), (2.0, "failed", 12)])
def test_a_variant_that_seems_slow_is_timed_again(later, outcome, calls):
    variants = (
        Variant("old", "right", times=Times((1.0,) * 3)),
        Variant("new", "right", times=Times((2.0, 2.0, 1.9))),
    )
    measured = Gate.of(["old", "new"], "old", 0.6, None).apply(
        Measured(variants, "old", "", ""), lambda each: Times((later if each.name == "new" else 1.0,) * 3)
    )
    assert (measured.outcome, len(measured.variant("new").times.samples)) == (outcome, calls)


def test_a_baseline_that_was_disturbed_does_not_let_a_variant_pass():
    variants = (
        Variant("old", "right", times=Times((1.0, 1.0, 9.0, 9.0, 9.0))),
        Variant("new", "right", times=STEADY),
    )
    [threshold] = Gate.of(["old", "new"], "old", 2, None).thresholds(Measured(variants, "old", "", ""))
    assert (threshold.measured, threshold.outcome) == (9, "inconclusive")


@pytest.mark.parametrize(("error", "outcome"), [(1e-6, "ok"), (2e-6, "failed"), (float("inf"), "failed")])
def test_an_error_is_held_to_its_limit(error, outcome):
    measured = Measured((Variant("only", "right", error=error),), "only", "", "")
    assert [each.outcome for each in Gate.of(["only"], "only", None, 1e-6).thresholds(measured)] == [outcome]


@pytest.mark.parametrize(
    ("samples", "change"),
    [((3.0,) * 5, 3), ((0.25,) * 5, 0.25), ((1.2,) * 5, None), ((1.0, 3.0, 3.0, 3.0, 3.0), None)],
)
def test_a_stage_has_changed_speed_only_if_even_its_fastest_call_has(samples, change):
    assert _change(STEADY, Times(samples)) == change


def test_a_slow_down_behind_an_untimed_stage_blames_no_single_pass():
    first, slow = StageTime(0, "input", STEADY), StageTime(5, "tile", STEADY, change=3.0)
    assert stage_summary((first, slow)) == "Pass 5, tile, made the code 3.0x slower."
    assert stage_summary((first, StageTime(2, "custom"), slow)).startswith("One of passes 1 to 5 made")


def test_durations_keep_three_digits():
    seconds = (12.34, 0.9999, 0.09999, 0.002, 6.1e-7)
    assert [duration(each) for each in seconds] == ["12.3 s", "1.00 s", "100 ms", "2.00 ms", "0.610 µs"]


def test_the_fastest_right_variant_is_named_unless_another_is_within_its_spread():
    def measured(samples):
        variants = (
            Variant("old", "right", times=Times((1.0, 1.0, 1.0))),
            Variant("new", "right", times=Times(samples)),
            Variant("cheat", "wrong", times=Times((0.001,))),
        )
        return Measured(variants, "old", "", "")

    slow = measured((84.0, 84.0, 84.0))
    assert verdict(slow).endswith("The fastest right variant is old.")
    assert cells(slow, slow.variants[1])[-1] == "84x slower"
    assert verdict(measured((0.6, 0.7, 0.95, 1.2, 1.3))).endswith("is new, but not clearly faster than old.")
