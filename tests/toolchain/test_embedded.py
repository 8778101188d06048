import subprocess

import pytest

from tests.support import data_file, opt, trace
from workbench.errors import WorkbenchError
from workbench.localize.job.jobs import make_job
from workbench.toolchain.inputs.embedded import chunks, run_lines, take_module
from workbench.toolchain.model import Source
from workbench.toolchain.pipeline.commands import choose_route
from workbench.toolchain.pipeline.syntax import parse_pipeline

BODY = "func.func @f() {\n  return\n}\n"
CHUNKS = f"// RUN: mlir-opt %s -split-input-file -cse\n{BODY}\n// -----\n// only a comment\n// -----\n\n#map = affine_map<() -> ()>\n{BODY.replace('@f', '@g')}"


def passes_of(header):
    routes = run_lines(Source(f"{header}\n{BODY}", "/tests/a.mlir"))
    passes = parse_pipeline(choose_route(routes, "They")) if routes else None
    return passes and [f"{step.name}{{{step.options}}}".removesuffix("{}") for step in passes]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (
            "// RUN: mlir-opt %s -a --b='x=1 y=2' -verify-diagnostics | FileCheck %s --check-prefix=A",
            ["a", "b{x=1 y=2}"],
        ),
        (
            "// RUN: not --crash my-opt -a \\\n// RUN:   -pass-pipeline='builtin.module(func.func(b))' %s 2>&1|FileCheck %s",
            ["a", "b"],
        ),
        (
            "// RUN: mlir-opt -a < %s | mlir-opt-22 -b | mlir-runner -e main -entry-point-result=void",
            ["a", "b"],
        ),
        (
            "// RUN: mlir-opt %s -a -o %t.1 && mlir-opt %t.1 -b > %t.2\n// RUN: mlir-opt %t.2 -c",
            ["a", "b", "c"],
        ),
        (
            "// RUN: mlir-opt %s | mlir-opt\n// RUN: mlir-opt %s -a\n// RUN: mlir-opt %s -a -mlir-print-op-generic",
            ["a"],
        ),
        (
            "// DEFINE: %{x} = -a\n// DEFINE: %{go} = mlir-opt %s \\\n// DEFINE: %{x}\n// REDEFINE: %{x} = -b\n// RUN: %{go}",
            ["b"],
        ),
        ("// RUN: mlir-opt %s -a=path=%p/lib.mlir", ["a{path=/tests/lib.mlir}"]),
        ("// RUN: mlir-opt %s | mlir-opt | FileCheck %s", ()),
        ("// RUN: mlir-translate %s -mlir-to-llvmir | opt -O2", None),
        ("// RUN: mlir-opt %s -a='", None),
        ("", None),
    ],
)
def test_run_lines(header, expected):
    assert passes_of(header) == expected


def test_run_lines_that_differ_are_listed_as_they_can_be_typed():
    source = Source(f"// RUN: mlir-opt %s -a=x=1\n// RUN: mlir-opt %s -b\n{BODY}")
    with pytest.raises(
        WorkbenchError, match=r"one:\n  --pipeline 'mlir-opt -a=x=1'\n  --pipeline 'mlir-opt -b'$"
    ):
        make_job(source)
    assert make_job(source, "cse").module.source == source


def test_run_lines_tell_their_line_and_whether_they_must_fail():
    header = (
        "// RUN: a-opt %s \\\n// RUN: -a\n\n// RUN: not a-opt %s -b\n// RUN: a-opt %s -verify-diagnostics\n"
    )
    routes = run_lines(Source(header + BODY))
    assert [(route.line, route.must_fail) for route in routes] == [(1, False), (4, True), (5, True)]


def test_a_chunk_keeps_its_line_numbers():
    result = trace(take_module(Source(CHUNKS), 2)[0])
    assert "@g" in result.stages[0].ir.text and "@f" not in result.stages[0].ir.text
    assert CHUNKS.split("\n")[result.input_lines[1] - 1] == "func.func @g() {"
    assert chunks(Source(CHUNKS)) == [take_module(Source(CHUNKS), number)[0] for number in (1, 2)]


@pytest.mark.parametrize(
    ("chunk", "problem"), [(None, "has 2 chunks"), (3, "has no chunk 3"), (-1, "has no chunk -1")]
)
def test_chunks_are_listed_until_one_is_chosen(chunk, problem):
    with pytest.raises(
        WorkbenchError, match=rf"{problem}.*\n  1: line 2, func.func @f\(\)\n  2: line 11, func.func @g"
    ):
        take_module(Source(CHUNKS), chunk)


@pytest.mark.parametrize(
    ("text", "chunk"),
    [(CHUNKS, 0), (CHUNKS.replace("-split-input-file", ""), None), (f"module {{\n{BODY}// -----\n}}", None)],
)
def test_a_marker_that_is_only_a_comment_splits_nothing(text, chunk):
    assert take_module(Source(text), chunk)[0].data == text


def test_unregistered_dialects_are_allowed_where_the_run_line_allows_them():
    source = Source('// RUN: mlir-opt -allow-unregistered-dialect %s -cse\n"my.op"() : () -> ()\n')
    job = make_job(source)
    assert len(trace(job.module.source, job.passes, job.toolchain).stages) == 2


def test_a_real_reproducer_fails_at_the_same_pass(tmp_path):
    spec, pipeline = opt("mlir-opt-22"), "builtin.module(func.func(canonicalize),flatten-memref)"
    flags = [f"--pass-pipeline={pipeline}", f"--mlir-pass-pipeline-crash-reproducer={tmp_path}/r.mlir"]
    subprocess.run([spec.opt, data_file("cases/runtime-sized-scratch.mlir"), *flags], capture_output=True)
    job = make_job(tmp_path / "r.mlir")
    source, passes = job.module.source, job.passes
    assert [(step.name, step.anchor) for step in passes] == [
        (s.name, s.anchor) for s in parse_pipeline(pipeline)
    ]
    assert trace(source, passes, spec).failed.name == "flatten-memref"
    assert trace(source, ()).stages[0].diagnostics == ()
