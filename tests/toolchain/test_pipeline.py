import contextlib
import math
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import trace
from workbench.errors import InvalidPipeline, WorkbenchError
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.syntax import IMPLICIT, parse_pipeline, print_pipeline

names = st.sampled_from(["cse", "canonicalize", "a-b", "x1"])
values = st.sampled_from(["1", "a,b", "{1,2}", "{cse{a=1 b=2}}", '"a b"', "'}'", "a/b#c", "f(x)"])
options = st.lists(st.builds("{}={}".format, names, values) | names, max_size=3).map(" ".join)
anchors = st.lists(st.sampled_from(["func.func", "gpu.module", "builtin.module", "any"]), max_size=3).map(
    tuple
)
pipelines = st.lists(st.builds(Pass, names, options, anchors), max_size=6).map(tuple)


@given(pipelines)
def test_a_printed_pipeline_reads_back(passes):
    assert parse_pipeline(print_pipeline(passes)) == passes


@given(pipelines)
def test_a_pasted_command_reads_as_its_pipeline(passes):
    command = f"mlir-opt in.mlir \\\n {shlex.quote('--pass-pipeline=' + print_pipeline(passes))} -o out.mlir"
    assert parse_pipeline(command) == passes


@given(st.text("ab(){},=\"' \n#-\\|/.", max_size=30))
def test_any_text_is_read_or_refused_clearly(text):
    with contextlib.suppress(WorkbenchError):
        assert all(step.name for step in parse_pipeline(text))


@pytest.mark.parametrize(
    "text",
    [
        "cse,x{a=1}",
        "--cse --x=a=1",
        "mlir-opt -cse in.mlir | mlir-opt -x='a=1' | FileCheck -v",
        "cse # first\nx{a=1},\n",
        "'cse, x{ a=1 }'",
    ],
)
def test_the_ways_to_write_a_pipeline(text):
    assert parse_pipeline(text) == (Pass("cse", "", IMPLICIT), Pass("x", "a=1", IMPLICIT))


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("builtin.module(cse", r"column 15: this '\(' is never closed"),
        ("cse{a", "never closed"),
        ("cse)", "closes nothing"),
        ("a(" * 100, "nest deeper"),
        ("builtin.module(unknown<mine>)", "no registered name"),
        ("python{file=x.py}", "not complete"),
        (3, "is not a pipeline"),
        ([lambda module: None], "made with `def`"),
    ],
)
def test_a_malformed_pipeline_is_explained(pipeline, message):
    with pytest.raises(InvalidPipeline, match=message):
        parse_pipeline(pipeline)


MODULE = "func.func @f() {\n  return\n}\nfunc.func @g() {\n  return\n}\n"
FACTOR = 3
OPAQUE = object()


def scaled(number):
    return math.floor(number * FACTOR)


def uses_globals(module):
    print(scaled(2.5))


def uses_an_object(module):
    print(OPAQUE)


def test_a_function_travels_with_its_helpers_imports_and_constants():
    assert trace(MODULE, [uses_globals]).stages[1].stderr == "7\n"


def test_a_function_that_cannot_travel_is_refused():
    local = 1

    def closure(module):
        print(local)

    with pytest.raises(InvalidPipeline, match="closure over local"):
        parse_pipeline(closure)
    with pytest.raises(InvalidPipeline, match="uses the global OPAQUE"):
        parse_pipeline(uses_an_object)


def test_a_pipeline_file_finds_python_passes_beside_it(tmp_path):
    (tmp_path / "passes.py").write_text("def show(op):\n    print(op.attributes['sym_name'])\n")
    (tmp_path / "my.pipeline").write_text("builtin.module(func.func(python{file=passes.py function=show}))")
    assert trace(MODULE, tmp_path / "my.pipeline").stages[1].stderr == '"f"\n"g"\n'
    with pytest.raises(InvalidPipeline, match="Did you mean 'show'"):
        parse_pipeline(f"python{{file={tmp_path}/passes.py function=shw}}")
