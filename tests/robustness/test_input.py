"""Files as editors, shells and chats leave them, and input past the limits."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

from tests.robustness.material import MODULE, triage
from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.ir import attributes
from workbench.ir.constants import Constants
from workbench.ir.locations import strip_locations
from workbench.ir.parser import parse_generic
from workbench.ir.scan import MAX_NESTING, ParseError
from workbench.localize.job.jobs import make_job
from workbench.toolchain.pipeline.syntax import parse_pipeline

PIPELINE = "builtin.module(\n  cse,\n  func.func(canonicalize{top-down=false\n max-iterations=3})\n)\n"
COMMAND = "mlir-opt m.mlir \\\n  --cse \\\n  --canonicalize\n"
LOG = (
    f"// -----// IR Dump Before CSE (cse) //----- //\n#map = affine_map<(d0) -> (d0)>\n{MODULE}\n"
    f"// -----// IR Dump After CSE (cse) //----- //\n{MODULE.replace('%0, %1', '%0, %0')}"
)
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "markdown": lambda text: f"It fails:\r\n\r\n``` mlir\r\n{text}```\r\nAny idea?\r\n".encode(),
    "trailing-spaces": lambda text: text.replace("\n", " \n").encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture(params=FORMS)
def written(request, tmp_path):
    def write(text):
        path = tmp_path / "résumé (copy 2) 花" / "a b.TXT"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(FORMS[request.param](text))
        return path

    return write


def stages(result):
    return [(stage.name, stage.status, stage.ir.text) for stage in result.trace.stages], result.trace.gaps


def test_a_pipeline_is_read_in_any_form(written):
    for text in (PIPELINE, COMMAND):
        assert parse_pipeline(written(text)) == parse_pipeline(str(written(text))) == parse_pipeline(text)


def test_a_lit_test_is_read_in_any_form(written):
    job = make_job(written(f"// RUN: mlir-opt %s --cse \\\n// RUN: --sccp | FileCheck %s\n{MODULE}"))
    assert (
        job.passes == parse_pipeline("cse,sccp")
        and job.module.source.data.split()[-30:] == MODULE.split()[-30:]
    )


def test_a_log_is_read_in_any_form(written):
    assert stages(triage(written(LOG), execute=False)) == stages(triage(LOG, execute=False))


def test_a_log_may_be_copied_from_a_web_page():
    copied = LOG.replace("After ", "After\xa0").replace("  ", "\xa0 ")
    assert stages(triage(copied, execute=False)) == stages(triage(LOG, execute=False))


def test_an_empty_pipeline_file_is_not_a_sound_pipeline(tmp_path):
    (tmp_path / "a.pipeline").touch()
    with pytest.raises(WorkbenchError, match="is empty"):
        make_job(MODULE, tmp_path / "a.pipeline")


def test_a_compressed_log_comes_through_a_pipe(temporary):
    argv = [sys.executable, "-m", "workbench", "trace", "-"]
    done = subprocess.run(argv, input=gzip.compress(LOG.encode()), capture_output=True)
    assert done.returncode == 0 and b"dump log stdin\n" in done.stdout and b"cse" in done.stdout
    assert not list(temporary.iterdir())


def test_a_character_from_a_web_page_is_named():
    with pytest.raises(WorkbenchError, match="NO-BREAK SPACE"):
        triage(MODULE.replace("  %1", "\xa0\xa0%1"), "cse")


def test_inputs_may_be_in_any_memory_order(tmp_path):
    module = "func.func @main(%a: tensor<2x3xf32>) -> tensor<2x3xf32> {\n return %a : tensor<2x3xf32>\n}"
    stage, right = (
        Case(triage(module, "cse", execute=False)).stages[0],
        np.arange(6, dtype="f4").reshape(2, 3),
    )
    np.save(tmp_path / "f.npy", np.asfortranarray(right))
    loaded = make_job(module, "cse", inputs=tmp_path / "f.npy").checks.inputs[0]
    for given in (loaded, right.astype(">f4"), right[::-1].copy()[::-1], right.tolist()):
        for executor in ("interpreter", "jit"):
            assert np.array_equal(stage.run(given, executor=executor)[0], right)


def nested(depth):
    regions = "scf.execute_region {" * depth + " scf.yield }" * depth
    return f"func.func @main(%a: i32) -> i32 {{\n{regions}\nreturn %a : i32\n}}"


def test_nesting_within_the_limit_runs_and_shows(tmp_path):
    case = Case(triage(nested(MAX_NESTING - 10), "canonicalize"))
    assert case.finding.verdict == "ok" and case.stages[1].changed
    assert case.report(tmp_path / "deep.html").stat().st_size


@pytest.mark.parametrize(
    "module",
    [
        nested(MAX_NESTING + 10),
        nested(200_000),
        f"module attributes {{a.b = {'[' * 200_000}{']' * 200_000}}} {{}}",
    ],
    ids=["regions", "many-regions", "attributes"],
)
def test_deeper_nesting_is_refused(module):
    with pytest.raises(WorkbenchError, match=r"nest(s|ed)? (deeper|too deeply)"):
        triage(module, "cse")


@pytest.mark.parametrize("name", ["a" * 5000, "a\0.txt"], ids=["long", "nul"])
def test_a_path_that_the_system_refuses_is_a_clear_error(name):
    with pytest.raises(WorkbenchError, match="no file"):
        make_job(name, "cse")
    with pytest.raises(WorkbenchError, match=r"Check (the path|it)"):
        parse_pipeline(f"./{name}")


def test_long_odd_lines_take_linear_time():
    """Each of these would take hours if it were quadratic."""
    many = 300_000
    assert len(make_job("```a\n" * many, "cse").module.source.data) == 5 * many
    assert strip_locations('\\"' * many) == '\\"' * many
    with pytest.raises(ParseError, match="never closed"):
        parse_generic('"a.b"() {a = ' + '\\"' * many)
    with pytest.raises(WorkbenchError, match=r"RUN line .* limit"):
        make_job(f"// RUN: mlir-opt %s --{'a' * 30 * many}\n{MODULE}")
    assert triage("1, " * many + LOG, execute=False).trace.stages[1].name == "cse"


@pytest.mark.parametrize(
    "text",
    [
        'dense<"0x0"> : vector<9xi1>',
        "dense<(1.0)> : tensor<3xcomplex<f32>>",
        "dense_resource<a b> : tensor<f32>",
    ],
    ids=["odd-hex", "half-complex", "bad-name"],
)
def test_a_malformed_constant_is_a_parse_error(text):
    with pytest.raises(ParseError):
        attributes.constant(text, Constants())
