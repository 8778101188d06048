import json
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.support import ROOT, data_file, library, program
from workbench.dialects.iree.layouts import Layout
from workbench.dialects.iree.storage import BYTE, Resource, Storage
from workbench.extend import Op, Tensor, scalar_of

TARGET = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]
LAYERS = """
func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x4xf32>, %v: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x4xf32>
  %a = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x4xf32>) outs(%zero : tensor<4x4xf32>) -> tensor<4x4xf32>
  %b = linalg.matmul ins(%a, %v : tensor<4x4xf32>, tensor<4x4xf32>) outs(%zero : tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = arith.subf %b, %v : tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
"""
FAULTS = ROOT / "tests/dialects/programs/iree_faults"
RANDOM = np.random.default_rng(0)
INPUTS = [RANDOM.standard_normal(shape, np.float32) for shape in [(4, 8), (8, 4), (4, 4)]]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return compile_in(tmp_path_factory.mktemp("iree"), LAYERS)


def compile_in(folder, module):
    """The folder with layers.mlir, its log and its compiled module."""
    (folder / "layers.mlir").write_text(module)
    flags = [
        "--mlir-print-ir-after-all",
        "--mlir-print-ir-before=iree-auto-input-conversion",
        "--mlir-disable-threading",
    ]
    command = [program("iree-compile"), "layers.mlir", *TARGET, *flags, "-o", "layers.vmfb"]
    (folder / "layers.log").write_bytes(
        subprocess.run(command, cwd=folder, capture_output=True, check=True).stderr
    )
    return folder


def with_fault(compiled, name, edits, occurrence=0):
    """The triage of the log, edited from a dump of this pass on; and that dump's stage."""
    log = (compiled / "layers.log").read_text()
    start = [*re.finditer(f"IR Dump After .*: {name}[ {{]", log)][occurrence].start()
    rest = log[start:]
    for old, new in edits.items():
        rest = re.sub(old, new, rest)
    return wb.triage(log[:start] + rest, inputs=INPUTS, opt=program("iree-opt")), log[:start].count(
        "IR Dump After"
    ) + 1


def marks_before_the_hal(case):
    end = max((s.index for s in case.stages if s.name == "iree-hal-conversion"), default=len(case.stages))
    return {stage.mark for stage in case.stages[1:end] if stage.changed}


def test_every_stage_of_a_packed_program_is_right_and_so_is_its_compiled_module(compiled):
    library("iree.runtime")
    flags = ["--iree-opt-data-tiling", "--iree-llvmcpu-enable-ukernels=none", "-o", compiled / "packed.vmfb"]
    case = wb.triage(
        command=[program("iree-compile"), compiled / "layers.mlir", *TARGET, *flags], inputs=INPUTS
    )
    assert case.finding.verdict == "ok" and marks_before_the_hal(case) == {"right"}
    assert any("iree_encoding.layout" in stage.text for stage in case.stages if stage.changed)
    assert (case.stages[-1].name, case.stages[-1].mark) == ("(the code generator)", "right")


def test_a_compiled_module_that_alone_is_wrong_leaves_the_unjudged_passes_suspect(compiled):
    library("iree.runtime")
    (compiled / "other.mlir").write_text(LAYERS.replace("subf", "addf"))
    subprocess.run(
        [program("iree-compile"), "other.mlir", *TARGET, "-o", "other.vmfb"], cwd=compiled, check=True
    )
    np.savez(compiled / "in.npz", *INPUTS)
    options = ["--json", "--inputs", "in.npz", "--opt", program("iree-opt")]
    command = ["sh", "-c", "cat layers.log >&2", "-o", "other.vmfb"]
    done = subprocess.run(
        [sys.executable, "-m", "workbench", "triage", *options, "--", *command],
        cwd=compiled,
        capture_output=True,
    )
    answer = json.loads(done.stdout)
    suspects = [each["pass"] for each in answer["suspects"]]
    assert answer["verdict"] == "inconclusive" and answer["mismatches"]
    assert (suspects[0], suspects[-1]) == ("iree-hal-conversion", "(the code generator)")


def test_a_bad_dispatch_is_named_and_reduced_to_itself(compiled, tmp_path):
    case, stage = with_fault(
        compiled, "iree-llvmcpu-verify-vector-size-legality", {"arith.subf": "arith.addf"}, 1
    )
    finding = case.finding
    assert (finding.verdict, finding.culprit.stage) == ("miscompile", stage)
    assert "the dispatch @main_dispatch_1_matmul_4x4x4_f32" in finding.summary
    assert finding.places[0].name == "arith.addf"
    assert re.search(f"> +{stage}  wrong", str(case)) and str(case).count("\n") < 60  # Folded by phase.
    assert "arith.addf" in case.stages[stage].text.splitlines()[finding.places[0].line - 1]
    small = wb.load(case.save(tmp_path / "bug.zip"), trust=True).reduce()
    assert (len(small.stages), small.finding.culprit.name) == (2, finding.culprit.name)
    assert "main_dispatch_0" not in small.stages[0].text
    np.testing.assert_allclose(small.inputs[0], INPUTS[0] @ INPUTS[1], rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "edits", "verdict"),
    [
        ("iree-stream-encode-device-tensors", {"arith.subf": "arith.addf"}, "miscompile"),
        ("iree-stream-layout-slices", {r"(stream.resource.alloca .*transient>\{)%\w+": r"\1%c8"}, "memory"),
        (
            "iree-convert-to-llvm",
            {r"llvm.getelementptr (%\d+)\[1\]": r"llvm.getelementptr \1[0]"},
            "miscompile",
        ),
    ],
)
def test_a_fault_in_how_buffers_are_bound_is_found(compiled, name, edits, verdict):
    case, stage = with_fault(compiled, name, edits, -1)
    assert (case.finding.verdict, case.finding.culprit.stage) == (verdict, stage)


def test_the_ops_of_linalg_ext_agree_with_what_iree_makes_of_them(tmp_path):
    library("iree.runtime")
    module, random = ROOT / "tests/dialects/programs/iree_ops.mlir", np.random.default_rng(1)
    floats = [random.standard_normal(shape, np.float32) for shape in [(5,), (1, 3, 4)]]
    inputs = [*floats, np.array([4, -7, 9, 1, 12, 0], np.int32), np.array([18, -3, 127, -128], np.int8)]
    command = [
        program("iree-compile"),
        module,
        *TARGET,
        "--mlir-print-ir-before-all=false",
        "--mlir-print-ir-after-change",
    ]
    case = wb.triage(
        command=[*command, "--mlir-print-ir-before=iree-auto-input-conversion", "-o", tmp_path / "ops.vmfb"],
        inputs=inputs,
    )
    assert case.finding.verdict == "ok" and case.stages[-1].mark == "right"
    assert "The lowering is not finished" not in str(case)
    left = [check.detail for check in case.triage.checks if check.mark == "not run"]
    assert all(re.search("HAL or VM|all workgroups share|another program", reason) for reason in left)


SCRATCH = """
func.func @main(%x: memref<4xi32>) {
  %scratch = memref.alloca() : memref<i32>
  scf.forall (%i) in (4) {
    %old = memref.load %x[%i] : memref<4xi32>
    %unused = arith.addi %old, %old : i32
    STORE
    %kept = memref.load %scratch[] : memref<i32>
    %new = arith.muli %kept, %old : i32
    memref.store %new, %x[%i] : memref<4xi32>
  } MAPPING
  return
}
"""
STORE, MAPPING = (
    "memref.store %old, %scratch[] : memref<i32>",
    "{mapping = [#iree_codegen.workgroup_mapping<x>]}",
)
IN_THE_FIRST = (
    "%zero = arith.constant 0 : index\n%first = arith.cmpi eq, %i, %zero : index\nscf.if %first { STORE }"
)


@pytest.mark.parametrize(
    ("store", "mapping", "fault"),
    [(STORE, MAPPING, None), (STORE, "", "race"), (IN_THE_FIRST, MAPPING, "uninitialised")],
)
def test_each_workgroup_has_a_stack_of_its_own(store, mapping, fault):
    module = SCRATCH.replace("STORE", store.replace("STORE", STORE)).replace("MAPPING", mapping)
    finding = wb.triage(
        module, "cse", inputs=[np.arange(1, 5, dtype=np.int32)], opt=program("iree-opt")
    ).finding
    assert (finding.verdict, finding.fault and finding.fault.kind) == (
        "input-fault" if fault else "ok",
        fault,
    )


def test_inner_stages_run_on_some_workgroups_and_still_show_a_fault_that_is_undone(tmp_path):
    type_ = "tensor<64x256xf32>"
    module = f"func.func @main(%x: {type_}, %y: {type_}) -> {type_} {{ %z = arith.subf %x, %y : {type_}\nreturn %z : {type_} }}"
    log = (compile_in(tmp_path, module) / "layers.log").read_text()
    options = {"inputs": list(RANDOM.standard_normal((2, 64, 256), np.float32)), "opt": program("iree-opt")}
    sound = wb.triage(log, **options)
    assert marks_before_the_hal(sound) == {"right"}
    assert any("only some workgroups ran" in each for each in sound.finding.unchecked)
    start = log.index(": iree-codegen-iree-comprehensive-bufferize")
    finding = wb.triage(log[:start] + log[start:].replace("arith.subf", "arith.addf", 1), **options).finding
    assert (finding.verdict, finding.culprit.name) == (
        "miscompile",
        "iree-codegen-iree-comprehensive-bufferize",
    )


@pytest.mark.parametrize(("size", "verdict"), [(3, "ok"), (2, "input-fault")])
def test_the_sizes_that_a_dispatch_states_must_be_the_real_ones(size, verdict):
    module = """util.func public @main(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %y = flow.dispatch.region -> (tensor<?xf32>{%n}) {
        %square = arith.mulf %x, %x : tensor<?xf32>
        flow.return %square : tensor<?xf32>
      }
      util.return %y : tensor<?xf32>
    }"""
    inputs = [np.float32([1, 2, 3]), size]
    assert (
        wb.triage(
            module, "convert-elementwise-to-linalg", inputs=inputs, opt=program("iree-opt")
        ).finding.verdict
        == verdict
    )


EVALUATED = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %e = tensor.empty() : tensor<4xf32>
  %s = linalg.map { math.sqrt } ins(%w : tensor<4xf32>) outs(%e : tensor<4xf32>)
  %y = arith.mulf %x, %s : tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func @other(%x: tensor<8xf32>, %w: tensor<8xf32>) -> tensor<8xf32> {
  %y = arith.subf %x, %w : tensor<8xf32>
  return %y : tensor<8xf32>
}
"""


def test_a_second_function_and_the_program_that_evaluates_constants_are_judged_too(tmp_path):
    log = (compile_in(tmp_path, EVALUATED) / "layers.log").read_text()
    options = {"inputs": [np.ones(4, np.float32)], "opt": program("iree-opt")}
    case = wb.triage(log, **options)
    left = [check.detail for check in case.triage.checks if check.mark == "not run"]
    assert sum("HAL or VM" not in reason for reason in left) == 1  # The first dump of that program.
    start = log.index(": iree-dispatch-creation-form-dispatch-regions")
    end = log.index(": iree-consteval-jit-globals")
    assert start < end
    wrong = (
        log[:start]
        + log[start:end].replace("math.sqrt", "math.absf")
        + log[end:].replace("1.41421354", "2.0")
    )
    finding = wb.triage(wrong, **options).finding
    assert finding.culprit.name == "iree-dispatch-creation-form-dispatch-regions"
    assert finding.summary.startswith("In a program that a pass compiles for its own use")


def test_util_functions_run_in_a_stepped_pipeline():
    pipeline = "iree-import-public,iree-input-conversion-demote-f64-to-f32,canonicalize"
    finding = wb.triage(
        data_file("faults/spread-in-double-precision.mlir"), pipeline, opt=program("iree-opt")
    ).finding
    assert (finding.verdict, finding.culprit.name) == ("precision", "iree-input-conversion-demote-f64-to-f32")


ELEMENTS = st.sampled_from([scalar_of(name) for name in ("i8", "i16", "i32", "i64")])


@given(
    st.lists(st.tuples(ELEMENTS, st.integers(0, 24), st.integers(1, 5)), max_size=6),
    ELEMENTS,
    st.integers(0, 24),
)
def test_a_resource_reads_as_the_bytes_that_were_written(writes, element, offset):
    resource = Resource(Storage(Op("test.alloc"), -1), 0, 64)
    plain, written = np.zeros(64, np.uint8), np.zeros(64, bool)
    for seed, (own, at, count) in enumerate(writes):
        raw = np.random.default_rng(seed).integers(0, 256, count * own.bytes, np.uint8)
        resource.write(Tensor(raw.view(own.dtype)), own, at)
        plain[at : at + len(raw)], written[at : at + len(raw)] = raw, True
    found, where = resource.read(5, element, offset), slice(offset, offset + 5 * element.bytes)
    defined = written[where].reshape(5, -1).all(axis=1)
    assert ((found.all_marks() == 0) == defined).all()
    assert (found.data == plain[where].view(element.dtype))[defined].all()


def test_a_wide_float_stays_wide_beside_bytes():
    resource, wide = Resource(Storage(Op("test.alloc"), -1), 0, 8), scalar_of("f32", True)
    resource.write(Tensor(np.array([0.1])), wide)
    resource.write(Tensor(np.ones(4, np.int8)), BYTE, 4)
    assert resource.read(2, wide).data[0] == 0.1
    assert resource.read(4, BYTE).data.tobytes() == np.float32(0.1).tobytes()


def test_a_packed_layout_is_that_of_linalg_pack():
    layout = Layout((3, 5), scalar_of("i32"), tiled=(1, 0), tiles=(4, 2), outer_order=(1, 0))
    values = np.arange(1, 16, dtype=np.int32).reshape(3, 5)
    packed = layout.packed(Tensor(values))
    assert (
        packed.shape == (2, 2, 4, 2)
        and packed.data[1, 1, 0, 0] == values[2, 4]
        and packed.data[1, 1, 1, 0] == 0
    )
    assert (layout.unpacked(packed).data == values).all()


def opt_triage(module, passes):
    return wb.triage(module, f"builtin.module({passes})", opt=program("iree-opt"), all=True).finding


LARGEST = """
func.func @main(%x: tensor<SHAPExf32>, %best: tensor<ROWSxf32>, %at: tensor<ROWSxi32>) -> tensor<ROWSxi32> {
  %r:2 = iree_linalg_ext.arg_compare dimension(1) ins(%x : tensor<SHAPExf32>)
      outs(%best, %at : tensor<ROWSxf32>, tensor<ROWSxi32>) {
  ^bb0(%a: f32, %b: f32):
    %more = arith.cmpf ogt, %a, %b : f32
    iree_linalg_ext.yield %more : i1
  } -> tensor<ROWSxf32>, tensor<ROWSxi32>
  return %r#1 : tensor<ROWSxi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["iree_linalg_ext.arg_compare"]} in %root : (!transform.any_op) -> !transform.any_op
    TILING
    transform.yield
  }
}
"""
HANDLE = "!transform.any_op"
ALONG_ROWS = (
    f"%t:2 = transform.structured.tile_using_for %op tile_sizes [2, 0] : ({HANDLE}) -> ({HANDLE}, {HANDLE})"
)
IN_ANOTHER_ORDER = (
    "%t:5 = transform.structured.tile_reduction_using_for %op by tile_sizes = [0, 4] "
    f": ({HANDLE}) -> ({', '.join([HANDLE] * 5)})"
)


@pytest.mark.parametrize(("shape", "tiling"), [("?x?", ALONG_ROWS), ("3x16", IN_ANOTHER_ORDER)])
def test_tiling_is_not_blamed_for_sizes_that_do_not_fit_nor_for_a_tie(shape, tiling):
    module = LARGEST.replace("SHAPE", shape).replace("ROWS", shape[0]).replace("TILING", tiling)
    assert opt_triage(module, "iree-transform-dialect-interpreter").verdict == "ok"


def test_a_mask_in_bytes_holds_only_zeros_and_ones():
    module = """func.func @main(%table: memref<4xi32>, %at: memref<2xi32>, %mask: memref<2xi8>, %out: memref<2xi32>) {
      iree_linalg_ext.gather dimension_map = [0]
          ins(%table, %at, %mask : memref<4xi32>, memref<2xi32>, memref<2xi8>) outs(%out : memref<2xi32>)
      return
    }"""
    assert opt_triage(module, "func.func(iree-linalg-ext-to-loops)").verdict == "ok"


@pytest.mark.parametrize(
    ("name", "image", "kernel", "result"),
    [("nhwc_hwcf", "2x7x8x3", "2x3x3x4", "2x3x4x4"), ("nchw_fchw", "2x3x7x8", "4x3x2x3", "2x4x3x4")],
)
def test_a_convolution_is_judged_through_im2col(name, image, kernel, result):
    image, kernel, result = (f"tensor<{each}xi32>" for each in (image, kernel, result))
    module = f"""func.func @main(%x: {image}, %w: {kernel}, %y: {result}) -> {result} {{
      %r = linalg.conv_2d_{name} {{strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}}
          ins(%x, %w : {image}, {kernel}) outs(%y : {result}) -> {result}
      return %r : {result}
    }}"""
    passes = "iree-linalg-ext-convert-conv-to-im2col-op,iree-linalg-ext-decompose-im2col{unroll=false}"
    finding = opt_triage(module, f"func.func({passes})")
    assert (finding.verdict, finding.unchecked) == ("ok", ())
    assert "all 2 stages" in finding.summary


@pytest.mark.parametrize(
    "body",
    [
        "%p = util.align %a, %b : index\n%q = arith.addi %p, %p : index\n%r = util.align %q, %b : index",
        "%r = util.range.min %a, %b : index",
        "%low, %r = util.range.extents [%a for %b], [%b for %a] : index",
        "%p, %r = util.assume.int %a[<umax = 5>, <umax = 6>], %a[<umax = 7>, <umax = 4>] : index, index",
    ],
)
def test_a_fold_is_not_blamed_on_operands_that_its_op_does_not_take(body):
    module = f"func.func @main(%a: index, %b: index) -> index {{\n{body}\nreturn %r : index }}"
    assert opt_triage(module, "canonicalize").verdict == "ok"


def test_generated_sizes_keep_to_what_the_program_assumes():
    module = """func.func @main(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %size = util.assume.int %n<umin = 200, udiv = 100> : index
      %tied = flow.tensor.tie_shape %x : tensor<?xf32>{%size}
      %a = arith.negf %tied : tensor<?xf32>
      %b = arith.negf %tied : tensor<?xf32>
      %r = arith.mulf %a, %b : tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    assert "sizes that the program assumes" in opt_triage(module, "cse").summary


@pytest.fixture(scope="module")
def dumped(tmp_path_factory):
    """The first dispatch of the layers, as a file of its own."""
    folder = tmp_path_factory.mktemp("dispatch")
    (folder / "layers.mlir").write_text(
        LAYERS.replace("4x8", "48x8").replace("8x4x", "8x48x").replace("4x4x", "48x48x")
    )
    flags = ["--iree-hal-dump-executable-sources-to=.", "--compile-to=executable-configurations"]
    subprocess.run(
        [program("iree-compile"), "layers.mlir", *TARGET, *flags, "-o", "out"], cwd=folder, check=True
    )
    return folder / "module_main_dispatch_0.mlir"


def test_a_dispatch_without_its_program_is_right_until_its_grid_is_lost(dumped, tmp_path):
    flags = ["--compile-mode=hal-executable", *TARGET, "-o", tmp_path / "dispatch.so"]
    case = wb.triage(command=[program("iree-compile"), dumped, *flags])
    assert (case.finding.verdict, case.finding.culprit) == ("inconclusive", None)
    last_right = [stage for stage in case.stages if stage.mark == "right"][-1]
    assert "llvm.func" in last_right.text
    assert case.stages[case.finding.suspects[0]].name == "iree-hal-conversion"


def test_a_fault_in_a_dispatch_without_its_program_is_found(dumped, tmp_path):
    text = textwrap.indent(dumped.read_text(), "  ")
    header = "// -----// IR Dump {} Canonicalizer (canonicalize) ('builtin.module' operation) //----- //\n"
    wrong = text.replace("0.000000e+00", "1.000000e+00")
    log = f"{header.format('Before')}module {{\n{text}}}\n\n{header.format('After')}module {{\n{wrong}}}\n"
    (tmp_path / "log.txt").write_text(log)
    case = wb.triage(tmp_path / "log.txt", opt=program("iree-opt"))
    assert (case.finding.verdict, case.finding.culprit.stage) == ("miscompile", 1)
    assert [array.shape for array in case.inputs] == [(48, 8), (8, 48), (48, 48)]


def test_a_size_that_a_pass_chooses_is_no_result():
    module = """util.func public @main() -> index {
      %size = arith.constant 100 : index
      %total, %first, %second = stream.resource.pack slices({[0, 1] = %size, [2, 3] = %size}) : index
      util.return %total : index
    }"""
    assert opt_triage(module, "util.func(iree-stream-layout-slices)").verdict == "inconclusive"


def test_the_bytes_of_a_dispatch_that_stand_for_booleans_are_zeros_and_ones():
    layout = "layout(<bindings = [#hal.pipeline.binding<storage_buffer>]>)"
    bound, whole = (
        "!iree_tensor_ext.dispatch.tensor<readwrite:tensor<8xi8>>",
        "offsets = [0], sizes = [8], strides = [1]",
    )
    module = f"""func.func @main() {{
      %b = hal.interface.binding.subspan {layout} binding(0) : {bound}
      %bytes = iree_tensor_ext.dispatch.tensor.load %b, {whole} : {bound} -> tensor<8xi8>
      %bits = arith.trunci %bytes : tensor<8xi8> to tensor<8xi1>
      %again = arith.extui %bits : tensor<8xi1> to tensor<8xi8>
      iree_tensor_ext.dispatch.tensor.store %again, %b, {whole} : tensor<8xi8> -> {bound}
      return
    }}"""
    assert opt_triage(module, "func.func(iree-codegen-type-propagation)").verdict == "ok"


def test_a_scatter_that_threads_share_in_slices_is_not_blamed():
    module = """func.func @main(%new: tensor<3x8xf32>, %at: tensor<3x1xi32>, %old: tensor<3x8xf32>) -> tensor<3x8xf32> {
      %r = iree_linalg_ext.scatter {lowering_config = #iree_gpu.lowering_config<{thread = [1, 4]}>}
          dimension_map = [0] unique_indices(true)
          ins(%new, %at : tensor<3x8xf32>, tensor<3x1xi32>) outs(%old : tensor<3x8xf32>) {
      ^bb0(%a: f32, %b: f32):
        iree_linalg_ext.yield %a : f32
      } -> tensor<3x8xf32>
      return %r : tensor<3x8xf32>
    }"""
    finding = opt_triage(module, "func.func(iree-codegen-gpu-apply-tiling-level{tiling-level=thread})")
    assert finding.verdict == "inconclusive" and "all workgroups share" in finding.unchecked[0]


def test_the_microkernel_takes_the_signedness_from_its_flags():
    left, right, out = "tensor<1x1x1x2xi16>", "tensor<1x1x1x2xi4>", "tensor<1x1x1x1xi32>"
    module = f"""func.func @main(%a: {left}, %b: {right}, %c: {out}, %flags: i32) -> {out} {{
      %n = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %two = arith.constant 2 : i32
      %r:2 = iree_codegen.ukernel.generic "iree_uk_mmt4d" ins(%a, %b : {left}, {right}) outs(%c : {out})
          (%n, %n, %n, %one, %one, %two, %flags : index, index, index, i32, i32, i32, i32) -> {out}, i32
      return %r#0 : {out}
    }}"""
    stage = wb.triage(module, "cse", opt=program("iree-opt"), execute=False).stages[0]
    arrays = np.int16([[[[10, 1]]]]), np.int8([[[[-1, 2]]]]), np.int32([[[[0]]]])
    assert [stage.run(*arrays, flags)[0].item() for flags in (0x08, 0x0A)] == [152, -8]


@pytest.mark.parametrize("path", sorted(FAULTS.glob("*.mlir")), ids=lambda path: path.stem)
def test_a_fault_that_compiled_code_confirms_is_blamed_on_its_pass(path):
    case = wb.triage(path, opt=program("iree-opt"))
    assert case.finding.verdict in ("miscompile", "memory")
    assert [stage.mark == "wrong" for stage in case.stages] == [False] * (len(case.stages) - 1) + [True]
