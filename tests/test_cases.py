"""The real faults and real models of tests/data, end to end."""

import pytest

import workbench as wb
from tests.support import MODELS, data_file, known_cases, program

CASES = known_cases()


def by_name(cases):
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def triage(case, pipeline="pipeline", *, given=True, own_opt=True):
    return wb.triage(
        data_file(f"cases/{case['name']}.mlir"),
        case[pipeline],
        inputs=data_file(f"cases/{case['name']}.npz") if given else None,
        opt=program(case["opt"]) if own_opt else None,
        timeout=4 if case["verdicts"] == ["hang"] else None,
    )


def assert_answer(result, case):
    finding = result.finding
    assert finding.verdict in case["verdicts"], result
    assert (finding.culprit.stage, finding.culprit.name) == (case["stage"], case["culprit"]), result


@by_name(CASES)
def test_through_its_own_opt(case):
    assert_answer(triage(case), case)


@by_name([case for case in CASES if case["also_default"]])
def test_through_the_default_toolchain(case):
    assert_answer(triage(case, own_opt=False), case)
    sound = triage(case, "sound_pipeline", own_opt=False)
    assert sound.finding.verdict == "ok", sound


@by_name([case for case in CASES if case["verdicts"] == ["miscompile"]])
def test_generated_inputs_expose_it(case):
    assert_answer(triage(case, given=False), case)


@by_name(CASES)
@pytest.mark.parametrize("given", [True, False], ids=["given", "generated"])
def test_the_sound_pipeline_is_ok(case, given):
    result = triage(case, "sound_pipeline", given=given)
    assert result.finding.verdict == "ok", result


@pytest.mark.parametrize("model", MODELS)
def test_a_model_is_right_at_every_stage(model):
    data = {"inputs": data_file(f"models/{model}.in.npz"), "expect": data_file(f"models/{model}.out.npz")}
    case = wb.triage(data_file(f"models/{model}.mlir"), data_file("models/cpu.pipeline"), all=True, **data)
    assert case.finding.verdict == "ok", case
    assert case.finding.unchecked == ()
    assert {stage.mark for stage in case.stages} == {"right", "unchanged"}
