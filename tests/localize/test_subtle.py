"""A sample of the faults that a careless judge misses. `make bench` runs them all."""

import pytest

import workbench as wb
from benchmarks import subtle
from workbench.execute.arithmetic import arithmetic_of


@pytest.mark.parametrize(
    ("name", "type_", "given"),
    [
        ("a global, in LLVM", "f32", True),
        ("the first term of a mean", "bf16", True),
        ("a term before tanh", "f16", False),
        ("a term, in LLVM", "bf16", True),
        ("a small element", "f32", True),
        ("a small element", "bf16", False),
        ("a limit beside a loop", "f32", False),
        ("high indices", "f32", False),
        ("a mask", "f16", False),
        ("a size that 4 does not divide", "f32", False),
        ("fast-math as an excuse", "f16", True),
    ],
)
def test_it_is_found(name, type_, given):
    case = subtle.triage(subtle.FAULTS[name], type_, given)
    assert subtle.is_found(case), case


@pytest.mark.parametrize("name", subtle.SOUND)
def test_a_change_in_the_last_bits_is_ok(name):
    case = subtle.triage(subtle.SOUND[name], "bf16", given=True)
    assert case.finding.verdict == "ok", case


def test_a_lost_term_names_its_op_and_later_stages_are_not_marked_right():
    case = subtle.triage(subtle.FAULTS["the first term of a mean"], "bf16", given=True)
    assert case.finding.places[0].name == "scf.for"
    assert [stage.mark for stage in case.stages] == ["input", "wrong", "wrong", "wrong"]


def test_the_finding_is_the_same_on_any_machine_and_with_a_warm_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "64")
    edit = subtle.FAULTS["a limit beside a loop"]
    cold, warm = (subtle.triage(edit, "f32", given=False) for _ in range(2))
    assert list(tmp_path.iterdir())
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "0")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})
    alone = subtle.triage(edit, "f32", given=False)
    assert cold.finding == warm.finding == alone.finding


def test_an_op_is_known_by_its_whole_name():
    module = """func.func @main(%x: f32) -> vector<1xf32> {
      %r = builtin.unrealized_conversion_cast %x : f32 to vector<1xf32>
      return %r : vector<1xf32>
    }"""
    arithmetic = arithmetic_of(wb.triage(module, "cse", execute=False).stages[0].tree.ops)
    assert arithmetic.exact and not arithmetic.sums
