"""From an object of PyTorch to a verdict, and to the layer."""

import io
import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.execute.interpreter.harness import run
from tests.replay.material import members
from tests.support import library, trace
from workbench.errors import InvalidPipeline, WorkbenchError
from workbench.execute.interpreter import interpret
from workbench.frontends.export import Example
from workbench.frontends.parcel import Refused
from workbench.frontends.pipelines import FROM_TORCH
from workbench.localize.job.jobs import make_job
from workbench.localize.triage import run_job
from workbench.monitor import Monitor
from workbench.toolchain.model import Source
from workbench.toolchain.pipeline.syntax import parse_pipeline

pytestmark = pytest.mark.xdist_group("pytorch")

MODELS = Path(__file__).with_name("models.py")
TANH_LINE = MODELS.read_text().split("\n").index("        bent = torch.tanh(self.linear(x))") + 1
TO_BACKEND = "torchdynamo-export-to-torch-backend-pipeline"


@pytest.fixture(scope="module", autouse=True)
def torch():
    library("torch")
    import torch

    return torch


@cache
def stack_job():
    import torch

    from tests.frontends.models import Stack

    model, keywords = Stack(), {"shift": torch.ones(8), "scale": 2}
    return make_job(model, inputs=[torch.randn(3, 8), {"bias": np.ones(8, "f4")}], keywords=keywords)


def through(*pipeline):
    return wb.Case(run_job(stack_job().with_passes(parse_pipeline(list(pipeline))), Monitor()))


def exported(model, *arguments, **example):
    """As the worker does it, without the seconds that a new one takes."""
    from workbench.frontends.from_torch import export

    data, inputs, expected = export(model, Example(arguments, **example), {"torch": "float32"}, False)
    return Source(data), inputs, expected


def second_tanh_is_a_sine(module):
    found = []
    module.operation.walk(lambda op: (found.append(op), ir.WalkResult.ADVANCE)[1])  # noqa: F821
    old = [op for op in found if op.name.endswith(".tanh")][1]
    with ir.InsertionPoint(old), old.location:  # noqa: F821
        sine = "sine" if old.name.startswith("stablehlo") else "sin"
        new = ir.Operation.create(old.name.replace("tanh", sine), [old.result.type], list(old.operands))  # noqa: F821
    old.result.replace_all_uses_with(new.result)
    old.erase()


def test_nested_and_keyword_values_go_down_to_llvm():
    case = wb.Case(run_job(stack_job(), Monitor()))
    assert case.finding.verdict == "ok", str(case)
    assert [array.shape for array in case.triage.expected.values()] == [(3, 8), ()]
    assert "llvm.func @main" in case.triage.trace.stages[-1].ir.text


def test_a_dict_of_inputs_is_the_keywords_of_a_class_that_no_file_can_give(torch):
    class Difference(torch.nn.Module):
        def forward(self, left, unused=None, right=None):
            return left - right

    job = make_job(Difference(), "cse", inputs={"right": torch.ones(2), "left": torch.zeros(2)})
    assert (
        run(job.module.source, *job.checks.inputs).results[0].tolist()
        == [-1, -1]
        == job.checks.expect[0].tolist()
    )
    assert __file__.encode() in job.module.source.data


def test_a_wrong_import_shows():
    job = stack_job()
    checks = replace(job.checks, expect=[array + 1 for array in job.checks.expect])
    finding = run_job(replace(job.with_passes(()), checks=checks), Monitor()).finding
    assert finding.verdict == "input-fault" and "the import is at fault" in finding.next_step


@pytest.mark.parametrize(
    "before",
    [
        (),
        (TO_BACKEND, "torch-backend-to-linalg-on-tensors-backend-pipeline"),
        (TO_BACKEND, "torch-backend-to-stablehlo-backend-pipeline"),
    ],
    ids=["torch", "linalg", "stablehlo"],
)
def test_a_fault_in_one_of_three_like_blocks_is_given_its_layer(before, tmp_path):
    case = through(*before, second_tanh_is_a_sine, "canonicalize")
    assert (case.finding.verdict, case.finding.culprit.name) == ("miscompile", "second_tanh_is_a_sine")
    assert case.json()["ops"][0]["origin"] == {"file": str(MODELS), "line": TANH_LINE, "layer": "blocks.1"}
    rows = case.stages[case.finding.culprit.stage].layers()
    assert next(row.origin.layer for row in rows if row.grows) == "blocks.1"
    assert [row.origin.layer for row in rows[:3]] == ["blocks.0.linear", "blocks.0", "blocks.1.linear"]
    for text in (str(case), case.markdown().replace("\\", ""), str(wb.load(case.save(tmp_path / "a.zip")))):
        assert f"blocks.1 (models.py:{TANH_LINE})" in text and "bent = torch.tanh(" in text


def test_the_bundle_of_a_model_does_not_name_the_home_folder(torch, tmp_path, monkeypatch):
    from tests.frontends.models import Block

    case = wb.triage(Block(), "canonicalize", inputs=[torch.ones(2, 8)], execute=False)
    monkeypatch.setenv("HOME", str(MODELS.parent))
    held = members(case.save(tmp_path / "a.zip"))
    assert b"~/models.py" in held["input.mlirbc"] and bytes(MODELS.parent) not in b"".join(held.values())
    assert wb.load(tmp_path / "a.zip").replay(trust=True).outcome == "reproduced"


def test_the_command_takes_a_saved_program_with_open_sizes(torch, tmp_path):
    from tests.frontends.models import Block

    shapes = ({0: torch.export.Dim("batch")},)
    torch.export.save(
        torch.export.export(Block(), (torch.ones(2, 8),), dynamic_shapes=shapes), tmp_path / "a.pt2"
    )
    np.savez(tmp_path / "x.npz", x=np.ones((5, 8), "f4"))
    arguments = ["triage", tmp_path / "a.pt2", "--inputs", tmp_path / "x.npz", "--json", "-p", TO_BACKEND]
    done = subprocess.run([sys.executable, "-m", "workbench", *arguments], capture_output=True, text=True)
    assert json.loads(done.stdout or "{}").get("verdict") == "ok", done.stderr


def test_a_crash_of_the_model_does_not_reach_this_process(torch):
    from tests.frontends.models import Aborts

    with pytest.raises(WorkbenchError, match="PyTorch was killed by SIGABRT while it exported or ran Aborts"):
        wb.triage(Aborts(), inputs=[torch.ones(2)])


def test_what_is_wrong_at_sight_is_refused_before_the_export(torch):
    model = torch.nn.ReLU()
    with pytest.raises(InvalidPipeline, match="no pass 'canonicalise'"):
        wb.triage(model, "canonicalise", inputs=[torch.ones(2)])
    model.log = io.BufferedReader(io.BytesIO())
    with pytest.raises(WorkbenchError, match="cannot be sent there"):
        wb.triage(model, inputs=[torch.ones(2)])
    with pytest.raises(WorkbenchError, match="keywords= is for a model"):
        wb.triage("module {}", "cse", keywords={"x": 1})


def test_a_model_without_one_right_result_is_refused_with_the_next_step(torch, tmp_path):
    from tests.frontends.models import Branches

    (damaged := tmp_path / "a.pt2").write_text("nothing")
    for model, words in [
        (torch.nn.Dropout(), r"Call \.eval\(\)"),
        (torch.nn.Linear(3, 3), "fails in PyTorch itself"),
        (Branches(), r"(?s)cannot trace it: .*models\.py"),
        (damaged, "is no program that PyTorch"),
    ]:
        with pytest.raises(Refused, match=words):
            exported(model, torch.ones(2))


def test_a_model_of_hugging_face_is_taken_with_its_cache(torch):
    library("transformers")
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=11, n_embd=8, n_layer=1, n_head=2, n_positions=8)).eval()
    source, inputs, expected = exported(model, keywords={"input_ids": torch.tensor([[1, 4, 2]])})
    result = run(source, *inputs)
    assert [array.shape for array in expected] == [(1, 3, 11), (1, 2, 3, 4), (1, 2, 3, 4)]
    for got, wanted in zip(result.results, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_scatter_and_sort_give_what_pytorch_gives(torch):
    def model(x, rows):
        return x.index_add(0, rows, x[:3]), *x.sort(1)

    source, inputs, expected = exported(model, torch.randn(4, 5), torch.tensor([2, 0, 2]))
    ir = trace(source, FROM_TORCH).stages[-1].ir
    assert {op.name for op in ir.tree.ops} >= {"tm_tensor.scatter", "tm_tensor.sort"}
    for got, wanted in zip(interpret(ir, "main", inputs).results, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("back_end", ["linalg-on-tensors", "tosa", "stablehlo"])
def test_capture_works_round_the_export_of_torch_mlir(torch, back_end):
    from torch_mlir import fx

    model, x = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Tanh()), torch.ones(2, 4)
    with torch.no_grad(), wb.capture(inputs=[x], expect=[model(x)]) as cases:
        fx.export_and_import(model, x, output_type=back_end)
    assert [case.finding.verdict for case in cases] == ["ok", "ok"]
