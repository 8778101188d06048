import gzip
import lzma
import re
import subprocess
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.support import data_file, program, snapshot
from workbench.errors import WorkbenchError
from workbench.monitor import Monitor
from workbench.toolchain.model import Limits
from workbench.trace.dumps.header import Header, read_header
from workbench.trace.log import is_log, read_log

INLINE = "0x" + bytes(range(256)).hex().upper() * 4
RESOURCE = "0x04000000" + "01020304" * 256
MODULE = f"""#map = affine_map<(d0) -> (d0 + 1)>
memref.global "private" constant @table : memref<256xi32> = dense<"{INLINE}">
func.func @f(%a: index) -> (index, tensor<256xi32>) {{
  %0 = affine.apply #map(%a)
  %1 = affine.apply #map(%a)
  %2 = arith.muli %0, %1 : index
  %w = arith.constant dense_resource<w> : tensor<256xi32>
  return %2, %w : index, tensor<256xi32>
}}
func.func private @declared()
func.func @g(%a: index) -> index {{
  %0 = affine.apply #map(%a)
  %1 = arith.addi %a, %a : index
  cf.br ^end
^end:
  return %0 : index
}}
{{-#
  dialect_resources: {{ builtin: {{ w: "{RESOURCE}" }} }}
#-}}
"""
PIPELINE = "builtin.module(sccp,func.func(cse,lower-affine),symbol-dce,sccp)"
AFTER, BEFORE = "--mlir-print-ir-after-all", "--mlir-print-ir-before-all"
NAMES = ["sccp", *["cse", "lower-affine"] * 3, "symbol-dce", "sccp"]


@cache
def log_of(*flags, module=MODULE, pipeline=PIPELINE, tool="mlir-opt-22"):
    command = [program(tool), f"--pass-pipeline={pipeline}", "--mlir-disable-threading", *flags]
    return subprocess.run(command, input=module, capture_output=True, text=True).stderr


def read(log):
    assert is_log(log)
    return read_log(log, None, Limits(), Monitor())


def texts(trace):
    return [stage.ir and stage.ir.text for stage in trace.stages]


@cache
def whole_modules():
    """The truth: MLIR's own print of the whole module at each dump."""
    return texts(read(log_of(BEFORE, AFTER, "--mlir-print-ir-module-scope")))


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("// -----// IR Dump After CSE (cse) //----- //", Header(True, "cse")),
        (
            "// -----// IR Dump Before CSEPass: cse{a=1   b={x: y}} //----- //",
            Header(False, "cse", "a=1 b={x: y}"),
        ),
        (
            "// -----// IR Dump After a::B<c> Failed (b) ('func.func' operation: @f) //----- //",
            Header(True, "b", "", True, "func.func", "f"),
        ),
        (
            "// -----// IR Dump After a::B Failed: b ('builtin.module' operation) //----- //",
            Header(True, "b", "", True, "builtin.module"),
        ),
        ("// -----// IR Dump After {anonymous}::Mine () //----- //", Header(True, "{anonymous}::Mine")),
        ("// *** IR Dump After Canonicalizer ***", Header(True, "Canonicalizer")),
    ],
)
def test_headers(line, header):
    assert read_header(line) == ("", header)


def test_what_is_not_a_log(tmp_path):
    (tmp_path / "test.mlir").write_text("// CHECK: // -----// IR Dump After CSE (cse) //----- //\n" + MODULE)
    assert not any(
        map(is_log, [tmp_path / "test.mlir", tmp_path, tmp_path / "none", MODULE, "x" * 5000, b"", None])
    )
    with pytest.raises(WorkbenchError, match="holds no IR dump"):
        read_log(tmp_path / "test.mlir", None, Limits(), Monitor())


def test_dumps_of_functions_become_whole_modules():
    trace = read(log_of(BEFORE, AFTER))
    assert texts(trace) == whole_modules() and not trace.notes and not trace.gaps
    assert [stage.name for stage in trace.stages[1:]] == NAMES
    assert [stage.symbol for stage in trace.stages[1:5]] == [None, "f", "f", "declared"]
    assert [stage.index for stage in trace.stages if not stage.changed] == [4, 5]


def test_a_stage_has_ops_spans_and_its_constants_once():
    stages = read(log_of(BEFORE, AFTER)).stages
    assert stages[0].ir.digest == snapshot(MODULE).digest and len(stages[0].ir.constants) == 2
    ir = stages[3].ir
    multiply = next(op for op in ir.tree.ops if op.name == "arith.muli")
    assert "arith.muli" in ir.text.split("\n")[ir.line(multiply) - 1]
    assert INLINE in ir.source() and RESOURCE in ir.source()


def test_spans_follow_the_log_where_the_toolchain_prints_otherwise():
    ir = read(log_of(AFTER).replace("  func.func @f", "    // a comment\n  func.func @f")).stages[1].ir
    assert all(
        op.name in ir.text.split("\n")[ir.line(op) - 1] for op in ir.tree.ops if op.dialect == "affine"
    )


@pytest.mark.parametrize("tool", ["mlir-opt-22", "mlir-opt-19"])
def test_after_dumps_alone_lack_the_input(tool):
    trace = read(log_of(AFTER, tool=tool))
    assert texts(trace) == [None, *whole_modules()[1:]]
    assert "--mlir-print-ir-before-all" in trace.notes[0] and not trace.gaps


def test_before_dumps_alone_show_each_pass_in_the_next_dump():
    trace = read(log_of(BEFORE))
    assert texts(trace) == [*whole_modules()[:-1], None]
    assert [
        stage.name for stage in trace.stages[1:]
    ] == NAMES and "no dump after its last pass" in trace.gaps[0]


def test_after_change():
    trace = read(log_of(BEFORE, AFTER, "--mlir-print-ir-after-change"))
    assert list(dict.fromkeys(texts(trace))) == list(dict.fromkeys(whole_modules()))
    assert not trace.gaps and not trace.notes


def test_debug_info_is_left_out():
    assert texts(read(log_of(BEFORE, AFTER, "--mlir-print-debuginfo"))) == whole_modules()


def test_the_generic_form_of_any_dialect_needs_no_toolchain():
    log = log_of(BEFORE, AFTER, "--mlir-print-op-generic").replace('"arith.', '"mine.')
    stages = read(log).stages
    assert [s.changed for s in stages] == [s.changed for s in read(log_of(BEFORE, AFTER)).stages]
    assert all(any(op.name == "mine.muli" for op in stage.ir.tree.ops) for stage in stages)


def test_custom_syntax_that_nothing_can_read_stays_text():
    ir = read(log_of(AFTER).replace("arith.muli", "mine.times")).stages[2].ir
    assert ir.tree is None and "mine.times" in ir.text


def test_a_log_that_begins_with_functions():
    pipeline = "builtin.module(func.func(cse,lower-affine),symbol-dce)"
    assert read(log_of(BEFORE, AFTER, pipeline=pipeline)).stages[0].ir.digest == snapshot(MODULE).digest
    trace = read(log_of(AFTER, pipeline=pipeline))
    assert re.findall(r"@\w+", trace.stages[1].ir.text) == ["@f", "@declared", "@g"]
    assert "--mlir-print-ir-module-scope" in trace.notes[1]


def test_namesakes_in_nested_modules_are_told_apart():
    function = "func.func @f(%a: i32) -> i32 {{\n %0 = arith.{0} %a, %a : i32\n %1 = arith.{0} %a, %a : i32\n return %1 : i32\n}}"
    module = "".join(f"module {{\n{function.format(op)}\n}}\n" for op in ("addi", "muli"))
    flags = {"module": module, "pipeline": "builtin.module(sccp,builtin.module(func.func(cse),canonicalize))"}
    assert texts(read(log_of(AFTER, **flags))) == texts(
        read(log_of(AFTER, "--mlir-print-ir-module-scope", **flags))
    )


def stamped(log):
    return "".join(
        f"2031-01-02T03:04:{n % 60:02}.{n}Z {line}".rstrip() + "\n" for n, line in enumerate(log.split("\n"))
    )


def chatty(log):
    return "$ make check\n" + log.replace("\n\n// -----//", "\n[3/9] Linking x.so\n\n// -----//").replace(
        "\n  return", "\nok\n  return"
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda log: gzip.compress(log.encode()),
        lambda log: lzma.compress(stamped(log).encode()),
        lambda log: log.replace("\n", "\r\n").encode("utf-16"),
        lambda log: "".join(
            f"\x1b[1;32m[{n / 7:8.2f}]\x1b[0m {line}\x1b[0m\n" for n, line in enumerate(log.split("\n"))
        ).encode(),
        lambda log: b"\xff\x00 binary\n" + chatty(log).encode(),
    ],
    ids=["gzip", "xz with timestamps", "PowerShell", "colours", "other output"],
)
def test_logs_as_they_come_from_ci(tmp_path, write):
    (tmp_path / "log").write_bytes(write(log_of(BEFORE, AFTER)))
    trace = read(tmp_path / "log")
    assert texts(trace) == whole_modules() and trace.stages[0].ir.complete and not trace.gaps


@settings(max_examples=150)
@given(st.floats(0.01, 1), st.sampled_from([(BEFORE, AFTER), (AFTER,)]))
def test_a_log_cut_anywhere_has_only_true_stages(part, flags):
    log = log_of(*flags)
    cut = log[: int(len(log) * part)]
    trace = read(cut)
    assert all(text in (None, true) for text, true in zip(texts(trace), whole_modules(), strict=False))
    assert not trace.failed
    if cut.rpartition("\n")[2].startswith("  "):
        assert "cut off" in trace.gaps[0]


def test_a_log_cut_inside_an_op_of_one_line():
    log = log_of(AFTER)
    trace = read(log[: log.index("\nfunc.func private @declared") + len("\nfunc.func private @d")])
    assert all(text in (None, true) for text, true in zip(texts(trace), whole_modules(), strict=False))
    assert "cut off" in trace.gaps[0] and not read(log.rstrip()).gaps


def test_a_compressed_log_that_is_cut_off(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(log_of(AFTER).encode())[:-12])
    assert "cut off" in read(tmp_path / "log.gz").gaps[0]


@settings(max_examples=150)
@given(st.data(), st.sampled_from([(BEFORE,), (AFTER,), (BEFORE, AFTER)]))
def test_a_log_with_lines_missing_still_opens(data, flags):
    lines = log_of(*flags).split("\n")
    lost = data.draw(st.sets(st.integers(1, len(lines)), max_size=40))
    trace = read("\n".join(line for number, line in enumerate(lines) if number not in lost))
    assert [stage.index for stage in trace.stages] == list(range(len(trace.passes) + 1))
    assert all(text is None or text.endswith("\n") for text in texts(trace))


def test_elided_constants_are_explained():
    trace = read(log_of(BEFORE, AFTER, "--mlir-elide-elementsattrs-if-larger=8"))
    assert not trace.stages[1].ir.complete and "--mlir-elide-elementsattrs-if-larger" in trace.notes[0]


@pytest.mark.parametrize("data", [RESOURCE, INLINE], ids=["resource", "inline"])
def test_a_change_deep_in_a_constant_is_seen(data):
    edited = data[:500] + "77" + data[502:]
    module = MODULE.replace('"private" constant', "constant")
    start, middle, end = log_of(AFTER, module=module).rpartition("IR Dump After SCCP")
    stages = read(start + middle + end.replace(data, edited)).stages
    assert stages[-1].changed and edited in stages[-1].ir.source() and data in stages[-2].ir.source()


@pytest.mark.parametrize("tool", ["mlir-opt-22", "mlir-opt-19"])
@pytest.mark.parametrize(
    "pipeline", [PIPELINE, "builtin.module(func.func(cse),sccp,func.func(lower-affine))"]
)
def test_a_tree_of_dumps(tmp_path, tool, pipeline):
    log_of(BEFORE, AFTER, f"--mlir-print-ir-tree-dir={tmp_path}", tool=tool, pipeline=pipeline)
    trace, linear = read(tmp_path), read(log_of(BEFORE, AFTER, pipeline=pipeline))
    assert (
        sorted(map(str, trace.passes)) == sorted(map(str, linear.passes))
        and not trace.notes
        and not trace.gaps
    )
    assert (texts(trace)[0], texts(trace)[-1]) == (texts(linear)[0], texts(linear)[-1])


def test_a_folder_of_numbered_files(tmp_path):
    for name, text in [
        ("2_input.mlir", MODULE),
        ("9-mem2reg.mlir", MODULE),
        ("10_after_my-pass.mlir", MODULE.replace("muli", "subi")),
    ]:
        (tmp_path / name).write_text(text)
    stages = read(tmp_path).stages
    assert [(s.name, s.changed) for s in stages] == [("input", True), ("mem2reg", False), ("my-pass", True)]
    assert "arith.subi" in [op.name for op in stages[2].ir.tree.ops] and stages[2].ir.complete


@pytest.mark.parametrize(
    "flags", [(AFTER,), (BEFORE, "--mlir-print-ir-after-failure"), (AFTER, "--mlir-print-op-generic")]
)
@pytest.mark.parametrize("last", ["flatten-memref", "func.func(flatten-memref)"])
def test_a_verifier_error_is_attached_to_its_pass_and_op(flags, last):
    module = data_file("cases/runtime-sized-scratch.mlir").read_text()
    failed = read(log_of(*flags, module=module, pipeline=f"builtin.module(cse,{last})")).failed
    assert (failed.index, failed.name, failed.status) == (2, "flatten-memref", "verifier")
    (error,) = failed.diagnostics
    assert error.op.stage == 2 and failed.ir.tree.ops[error.op.op].name == "memref.alloc"


def test_a_pass_failure_with_threads():
    module = 'func.func @f(%t: tensor<4xf32>) {\n  "my.op"(%t) : (tensor<4xf32>) -> ()\n  return\n}\n'
    command = [program("mlir-opt-22"), "--allow-unregistered-dialect", "--cse", "--one-shot-bufferize", AFTER]
    failed = read(subprocess.run(command, input=module, capture_output=True, text=True).stderr).failed
    assert (failed.index, failed.status) == (2, "pass-failure") and "not bufferized" in failed.diagnostics[
        0
    ].message


@pytest.mark.parametrize(
    ("case", "name", "flags"),
    [
        ("border-value-defined-inside", "linalg-fold-unit-extent-dims", (AFTER,)),
        ("border-value-defined-inside", "linalg-fold-unit-extent-dims", (BEFORE,)),
        ("flipped-boolean-table", "tosa-reduce-transposes", (BEFORE, AFTER)),
    ],
)
def test_a_crash(case, name, flags):
    step = f"func.func({name})" if name.startswith("tosa") else name
    trace = read(
        log_of(
            *flags,
            module=data_file(f"cases/{case}.mlir").read_text(),
            pipeline=f"builtin.module(cse,{step},cse)",
        )
    )
    assert (trace.failed.index, trace.failed.name, trace.failed.status) == (2, name, "crash")
    assert "Stack dump" in trace.failed.stderr and not trace.gaps


def test_a_crash_is_not_pinned_on_a_pass_that_the_log_does_not_show():
    module = (
        data_file("cases/border-value-defined-inside.mlir")
        .read_text()
        .replace("{\n", "{\n %unused = arith.constant 0 : i1\n", 1)
    )
    pipeline = "builtin.module(cse,symbol-dce,linalg-fold-unit-extent-dims)"
    log = log_of(AFTER, "--mlir-print-ir-after-change", module=module, pipeline=pipeline)
    assert read(log).failed.name == "(a pass after cse)"
    trace = read(log_of(AFTER) + "run.sh: line 3: 77 Segmentation fault ./a.out\n")
    assert not trace.failed and "ends with a crash" in trace.gaps[0]


def test_an_error_that_belongs_to_no_dump_is_a_gap():
    trace = read(log_of(AFTER) + "in.mlir:3:1: error: something broke\n")
    assert not trace.failed and "something broke" in trace.gaps[0]


def test_an_edit_from_some_dump_on_is_triaged_to_that_pass(tmp_path):
    pipeline = "builtin.module(cse,func.func(lower-affine),canonicalize,cse)"
    module = "func.func @main(%a: index) -> index {\n %0 = affine.apply affine_map<(d0) -> (d0 * 3)>(%a)\n return %0 : index\n}"
    (tmp_path / "log").write_text(
        log_of(AFTER, module=module, pipeline=pipeline).replace("arith.muli", "arith.addi")
    )
    finding = wb.triage(tmp_path / "log").finding
    assert (finding.verdict, finding.culprit.stage) == ("miscompile", 2)


def test_a_real_compiler_log_shows_only_what_each_pass_changed(tmp_path):
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    with (tmp_path / "log").open("wb") as log:
        command = [
            program("iree-compile"),
            data_file("models/mlp.mlir"),
            *target,
            AFTER,
            "-o",
            tmp_path / "out",
        ]
        subprocess.run([*command, "--compile-to=executable-configurations"], stderr=log, check=True)
    trace = read(tmp_path / "log")
    assert len(trace.stages) - 1 == (tmp_path / "log").read_text().count("IR Dump After") > 400
    assert not trace.gaps and all("\nmodule" in f"\n{stage.ir.text}" for stage in trace.stages[1:])
    # These only look, or only run other passes, yet their dumps are printed otherwise than the ones before.
    idle = [s for s in trace.stages[1:] if "verify" in s.name or s.name == "iree-hal-configure-executables"]
    assert len(idle) > 10 and not [stage.name for stage in idle if stage.changed]
