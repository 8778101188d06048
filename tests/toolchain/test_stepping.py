"""What every kind of toolchain must do alike."""

import subprocess
from dataclasses import replace

import pytest

from tests.support import conda_bindings, data_file, known_cases, opt, snapshot, trace
from workbench.errors import InvalidPipeline, UnreadableModule, WorkbenchError
from workbench.ir.locations import OpRef, labels
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Limits, Pass, Source, ToolchainSpec
from workbench.toolchain.pipeline.syntax import parse_pipeline

SPECS = {
    "default": ToolchainSpec,
    "conda": conda_bindings,
    "opt-22": lambda: opt("mlir-opt-22"),
    "opt-19": lambda: opt("mlir-opt-19"),
}
SUM = """func.func @f(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  %c = arith.addi %a, %a : i32
  %d = arith.muli %b, %c : i32
  return %d : i32
}
"""
INLINE = "0x" + bytes(range(256)).hex().upper() * 8
WEIGHTS = f"""func.func @f() -> (tensor<512xi32>, tensor<2xi32>) {{
  %a = arith.constant dense<"{INLINE}"> : tensor<512xi32>
  %b = arith.constant dense_resource<w> : tensor<2xi32>
  return %a, %b : tensor<512xi32>, tensor<2xi32>
}}
{{-#
  dialect_resources: {{ builtin: {{ w: "0x040000000100000002000000" }} }}
#-}}
"""
SCHEDULE = """module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
    %ops = transform.structured.match ops{{["{op}"]}} in %root : (!transform.any_op) -> !transform.any_op
    transform.annotate %ops "{mark}" : !transform.any_op
    transform.yield
  }}
}}
"""


@pytest.fixture(params=SPECS)
def spec(request):
    return SPECS[request.param]()


def python_pass(body):
    return Pass(
        "edit",
        kind="python",
        code=f"def edit(module):\n    ops = module.body.operations[0].regions[0].blocks[0].operations\n    {body}\n",
    )


def schedule(op, mark):
    return Pass("__transform_main", kind="transform", code=SCHEDULE.format(op=op, mark=mark))


def test_stages_have_text_spans_and_labels_of_the_last_change(spec):
    result = trace(SUM, "symbol-dce,cse,cse,func.func(canonicalize),convert-arith-to-llvm", spec)
    assert [stage.changed for stage in result.stages] == [True, False, True, False, False, True]
    assert not result.gaps and result.relocated and result.input_lines[1:] == (1, 2, 3, 4, 5)
    assert (
        result.stages[2].ir.text
        == snapshot(SUM.replace("%b, %c", "%b, %b").replace("  %c = arith.addi %a, %a : i32\n", "")).text
    )
    last = result.stages[5].ir
    multiply = next(op for op in last.tree.ops if op.name == "llvm.mul")
    assert labels(multiply.location) == [OpRef(2, 3)]
    assert "llvm.mul" in last.text.split("\n")[last.line(multiply) - 1]
    assert result.stages[0].seconds is None and 0 <= result.stages[2].seconds < 1


def test_large_constants_are_kept_once_and_restored(spec):
    stages = trace(WEIGHTS, "cse,convert-func-to-llvm", spec).stages
    assert all(len(stage.ir.text) < 2000 and stage.ir.complete for stage in stages)
    assert len(stages[0].ir.constants) == 2
    assert INLINE in stages[-1].ir.source() and "0x040000000100000002000000" in stages[-1].ir.source()


def test_bytecode_brings_its_resources():
    spec = opt("mlir-opt-22")
    code = subprocess.run([spec.opt, "--emit-bytecode"], input=WEIGHTS.encode(), capture_output=True).stdout
    constants = trace(code, "cse", spec).stages[0].ir.constants
    assert constants["w"].read() == bytes([1, 0, 0, 0, 2, 0, 0, 0])


def test_a_registered_pipeline_is_expanded(spec):
    result = trace(SUM, "buffer-deallocation-pipeline", spec)
    assert len(result.stages) > 5 and not result.gaps
    assert "ownership-based-buffer-deallocation" in [stage.name for stage in result.stages]


def test_a_pass_failure_names_the_op_before_the_pass(spec):
    module = 'func.func @f(%t: tensor<4xf32>) {\n  %x = arith.constant 0 : i32\n  "my.op"(%t) : (tensor<4xf32>) -> ()\n  return\n}\n'
    failed = trace(module, "cse,one-shot-bufferize,cse", replace(spec, allow_unregistered=True)).failed
    assert (failed.index, failed.status) == (2, "pass-failure")
    assert "not bufferized" in failed.diagnostics[0].message and failed.diagnostics[0].op == OpRef(1, 2)
    assert failed.ir.tree


def test_invalid_input_is_stage_0_and_says_where(spec):
    (stage,) = trace(SUM.replace("return %d : i32", "return"), "cse", spec).stages
    assert stage.status == "verifier" and "'func.return' op has 0 operands" in stage.diagnostics[0].message
    assert str(stage.diagnostics[0].position) == "input.mlir:5"


def test_a_syntax_error_shows_its_line(spec):
    with pytest.raises(UnreadableModule, match=r"(?s)input.mlir:4:\d+: .*arith.mull"):
        trace(SUM.replace("muli", "mull"), "cse", spec)


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("cse,canonicalise", "Pass 2 .* no pass 'canonicalise'. Did you mean 'canonicalize'"),
        ("canonicalize{top-dwn=true}", "no option 'top-dwn'. Did you mean 'top-down'"),
        ("builtin.module(affine-loop-tile)", r"Write builtin.module\(func.func\(affine-loop-tile\)\)"),
    ],
)
@pytest.mark.parametrize("spec", ["default", "opt-22", "opt-19"], indirect=True)
def test_a_rejected_pipeline_is_explained(spec, pipeline, message):
    with pytest.raises(InvalidPipeline, match=message):
        trace(SUM, pipeline, spec)


def test_a_python_pass_runs_between_native_ones_and_keeps_lineage(spec):
    result = trace(
        SUM,
        ["cse", python_pass("ops[1].attributes['seen'] = ir.UnitAttr.get()"), "convert-arith-to-llvm"],
        spec,
    )
    assert not result.gaps and not result.failed and result.relocated
    assert "arith.muli %0, %0 {seen}" in result.stages[2].ir.text
    assert labels(result.stages[2].ir.tree.ops[3].location) == [OpRef(1, 3)]
    assert labels(result.stages[3].ir.tree.ops[3].location) == [OpRef(2, 3)]


def test_a_python_pass_that_changes_nothing_is_first_and_last(spec):
    result = trace(WEIGHTS, [python_pass("pass"), "cse", python_pass("print('hello')")], spec)
    assert [stage.changed for stage in result.stages[1:]] == [False] * 3 and not result.gaps
    assert result.stages[3].stderr == "hello\n"


def test_an_exception_is_a_pass_failure_with_its_traceback(spec):
    failed = trace(SUM, ["cse", python_pass("{}['key']")], spec).failed
    assert (failed.index, failed.status, failed.diagnostics[0].message) == (
        2,
        "pass-failure",
        "KeyError: 'key'",
    )
    assert "{}['key']" in failed.diagnostics[0].notes[0].message


def test_invalid_ir_is_kept_and_its_error_names_its_own_op(spec):
    failed = trace(SUM, ["cse", python_pass("ops[0].move_after(ops[1])")], spec).failed
    assert (failed.index, failed.status, failed.diagnostics[0].op) == (2, "verifier", OpRef(2, 2))
    assert failed.ir.tree.ops[2].name == "arith.muli"


def test_schedules_with_the_same_entry_point_do_not_clash(spec):
    first = schedule("arith.muli", "first")
    result = trace(SUM, [first, "cse", schedule("arith.addi", "second"), first], spec)
    assert not result.failed and not result.gaps
    assert "{first}" in result.stages[1].ir.text and "{second}" in result.stages[3].ir.text


def test_a_pass_that_reads_locations_gets_the_real_ones(spec):
    module = "func.func @f(%m: memref<?xf32>, %i: index) -> f32 {\n  %x = memref.load %m[%i] : memref<?xf32>\n  return %x : f32\n}\n"
    result = trace(module, "cse,generate-runtime-verification,cse", spec)
    assert not result.relocated and not result.gaps
    assert "\\22:2:8" in result.stages[2].ir.text and "wb-" not in result.stages[2].ir.text


def test_the_command_runs_the_pass_outside_the_workbench(spec, tmp_path):
    command = open_toolchain(spec).command(
        snapshot(SUM, spec), schedule("arith.muli", "marked"), tmp_path, "before"
    )
    assert "{marked}" in subprocess.run(str(command), shell=True, capture_output=True, text=True).stdout


def test_apply_shares_constants_that_the_text_only_names(spec):
    before = snapshot(WEIGHTS, spec)
    after = open_toolchain(spec).apply(
        Source(before.text), parse_pipeline("cse"), Limits(), Monitor(), before.constants
    )
    assert after.ir.digest == before.digest and after.ir.tree


FAILURES = [case for case in known_cases() if {"verifier", "crash", "hang"} & set(case["verdicts"])]


@pytest.mark.parametrize("case", FAILURES, ids=lambda case: case["name"])
def test_real_faults_get_their_verdict_and_stage(case):
    spec, limits = opt(case["opt"]), Limits(2 if "hang" in case["verdicts"] else 60)
    failed = trace(data_file(f"cases/{case['name']}.mlir"), case["pipeline"], spec, limits).failed
    assert failed.status in case["verdicts"] and failed.index == case["stage"]
    if failed.status == "verifier":
        assert failed.diagnostics[0].op.stage == failed.index and failed.ir.tree
        source = Source(data_file(f"cases/{case['name']}.mlir").read_text())
        assert (
            open_toolchain(spec).apply(source, parse_pipeline(case["pipeline"]), limits, Monitor()).status
            == "verifier"
        )
    if failed.status == "crash":
        assert "SIG" in failed.ending and "Stack dump" in failed.stderr


def test_a_set_up_hook_prepares_each_context(tmp_path):
    (tmp_path / "hook.py").write_text("def allow(context):\n    context.allow_unregistered_dialects = True\n")
    assert (
        snapshot('"my.op"() : () -> ()', ToolchainSpec(setup=f"{tmp_path}/hook.py:allow")).tree.ops[1].name
        == "my.op"
    )
    with pytest.raises(UnreadableModule, match="--opt or --bindings"):
        snapshot('"my.op"() : () -> ()')
    with pytest.raises(WorkbenchError, match="has no function 'alow'"):
        snapshot(SUM, ToolchainSpec(setup=f"{tmp_path}/hook.py:alow"))
    with pytest.raises(WorkbenchError, match=r"set-up hook .* failed"):
        snapshot(SUM, ToolchainSpec(setup=f"{tmp_path}/none.py:allow"))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (ToolchainSpec(bindings="no_such_mlir"), "No module named 'no_such_mlir'"),
        (ToolchainSpec(python="/no/python"), "/no/python cannot load"),
        (ToolchainSpec(opt="no-such-opt"), "nor on PATH"),
        (ToolchainSpec(opt=__file__), "not an executable"),
        (ToolchainSpec(opt="true"), "not an MLIR opt tool"),
        (ToolchainSpec(opt_args=("--x",)), "Name one with --opt"),
    ],
)
def test_a_toolchain_that_is_not_there_is_a_clear_error(wrong, message):
    with pytest.raises(WorkbenchError, match=message):
        open_toolchain(wrong)


@pytest.mark.parametrize(
    "attribute",
    ['loc("a":1:2)', '[loc(unknown), loc("a":1:2), 1]', '"see loc(unknown), or loc(unknown))"', '"plain"'],
)
def test_stage_text_keeps_what_only_looks_like_the_location_of_an_op(attribute):
    module = (
        f'func.func @f(%a: i32 loc("x"("y":1:1)), %b: i32) attributes {{a = {attribute}, z}} {{ return }}'
    )
    expected = f"func.func @f(%arg0: i32, %arg1: i32) attributes {{a = {attribute}, z}} {{"
    for text in (module, module.replace(' loc("x"("y":1:1))', "")):
        assert trace(text, "cse").stages[0].ir.text.split("\n")[1].strip() == expected


CONVOLUTION = """func.func @f(%x: tensor<1x1x4x1xf32>, %w: tensor<1x2x1x1xf32>, %y: tensor<1x1x3x1xf32>) -> tensor<1x1x3x1xf32> {
  %r = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
    ins(%x, %w : tensor<1x1x4x1xf32>, tensor<1x2x1x1xf32>) outs(%y : tensor<1x1x3x1xf32>) -> tensor<1x1x3x1xf32>
  return %r : tensor<1x1x3x1xf32>
}
"""
DECOMPOSE = SCHEDULE.format(op="linalg.conv_2d_nhwc_hwcf", mark="").replace(
    'transform.annotate %ops "" : !transform.any_op',
    "%new = transform.structured.decompose %ops : (!transform.any_op) -> !transform.any_op",
)


def test_a_named_op_has_its_maps_in_the_stage_that_made_it(spec):
    decompose = Pass("__transform_main", kind="transform", code=DECOMPOSE)
    _, made, after = trace(CONVOLUTION, [decompose, "symbol-dce"], spec).stages
    [op] = [op for op in made.ir.tree.ops if op.name == "linalg.conv_1d_nwc_wcf"]
    assert "linalg.memoized_indexing_maps" in op.attributes and not after.changed
