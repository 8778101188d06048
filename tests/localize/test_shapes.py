import pytest

from tests.support import model_trace, trace
from workbench.demos import demo_job
from workbench.ir.locations import OpRef
from workbench.ir.parser import parse_generic
from workbench.localize.explain.shapes.explain import explain_shapes
from workbench.localize.explain.shapes.rules import shape_checks
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.trace.lineage import Lineage
from workbench.trace.stepping import trace_pipeline


def test_the_transpose_demo():
    job = demo_job("transpose")
    traced = trace_pipeline(
        open_toolchain(job.toolchain), job.module.source, job.passes, job.limits, Monitor()
    )
    lineage, ref = Lineage(traced), traced.failed.diagnostics[0].op
    found = explain_shapes(traced, lineage, ref)
    [check] = found.checks
    assert (check.expected, check.actual, check.wrong) == ((64, 16, 64), (4, 16, 16), (0, 2))
    assert "64x16x64 was expected" in found.sentences()[0]
    assert "4x16x16 found" in found.sentences()[0]
    assert [operand.change for operand in found.operands] == [
        "this pass did not change it",
        "this pass made it, in place of a tensor<64x16x64xf32>",
    ]
    lines = job.module.source.data.split("\n")
    assert "linalg.transpose" in lines[lineage.source(ref).line - 1]
    loop = next(op for op in traced.failed.ir.tree.ops if op.name == "scf.forall")
    assert "linalg.batch_matmul" in lines[lineage.source(OpRef(ref.stage, loop.id)).line - 1]
    assert lineage.root(ref).inferred


SLICE = (
    "static_offsets = array<i64: 0, 2>, static_sizes = array<i64: 1, 4>, static_strides = array<i64: 1, 1>"
)
PACK = "inner_dims_pos = array<i64: 0, 1>, outer_dims_perm = array<i64: 1, 0>, static_inner_tiles = array<i64: 4, 2>"
DOT = "dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [1]>"
MAPS = "indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>]"


def checks(name, attributes, operands, result):
    types = [f"tensor<{shape}xf32>" for shape in operands.split()]
    names = ", ".join(f"%{index}" for index in range(len(types)))
    text = f'%r = "{name}"({names}) {{{attributes}}} : ({", ".join(types)}) -> tensor<{result}xf32>'
    return [(check.expected, check.wrong) for check in shape_checks(parse_generic(text).ops[1])]


@pytest.mark.parametrize(
    ("name", "attributes", "operands", "result", "expected"),
    [
        ("tosa.transpose", "perms = array<i32: 1, 0>", "2x3", "2x3", [((3, 2), (0, 1))]),
        ("linalg.transpose", "permutation = array<i64: 1, 0>", "?x3 3x5", "3x5", []),
        ("linalg.transpose", "permutation = array<i64: 7, 0>", "2x3 3x2", "3x2", []),
        ("linalg.transpose", "", "2x3", "2x3", []),
        ("linalg.matmul", "", "2x3 4x5 2x5", "2x5", [((3, 5), (0,))]),
        ("linalg.matmul", "", "2x3 3x5 2x5", "2x6", [((2, 5), (1,))]),
        ("linalg.generic", MAPS, "2x3 3x4", "3x4", [((3, 2), (1,))]),
        ("stablehlo.dot_general", DOT, "3x2 5x3", "5x2", [((2, 5), (0, 1))]),
        ("linalg.broadcast", "dimensions = array<i64: 0>", "3 8x4", "8x4", [((8, 3), (1,))]),
        ("vector.broadcast", "", "1x3", "7x5x4", [((7, 5, 3), (2,))]),
        ("tensor.collapse_shape", "reassociation = [[0, 1], [2]]", "2x3x4", "5x4", [((6, 4), (0,))]),
        ("tensor.expand_shape", "reassociation = [[0, 1]]", "7", "2x3", [((6,), (0,))]),
        ("tosa.reshape", "", "2x6", "4x4", [((4, 3), (1,))]),
        ("tensor.extract_slice", SLICE, "8x8", "4", []),
        ("tensor.extract_slice", SLICE, "8x8", "1x3", [((1, 4), (1,))]),
        ("tensor.insert_slice", SLICE, "4 8x5", "8x5", [((8, 6), (1,))]),
        ("linalg.pack", PACK, "7x6 2x3x4x2", "2x3x4x2", [((3, 2, 4, 2), (0, 1))]),
        ("linalg.unpack", PACK, "3x2x4x2 7x6", "7x6", []),
    ],
)
def test_rules(name, attributes, operands, result, expected):
    assert checks(name, attributes, operands, result) == expected


def test_valid_ops_raise_no_alarm():
    stages = [stage for stage in model_trace("attention").stages[:26] if stage.changed]
    assert [(op.name, found) for s in stages for op in s.ir.tree.ops if (found := shape_checks(op))] == []


def test_scalars_have_nothing_to_explain():
    traced = trace("func.func @f(%a: i32) -> i32 { return %a : i32 }")
    assert explain_shapes(traced, Lineage(traced), OpRef(0, 2)) is None


def narrow(module):
    from torch_mlir import ir

    module.body.operations[0].regions[0].blocks[0].operations[0].result.set_type(ir.F16Type.get())


def test_a_scalar_whose_type_the_pass_changed_is_explained():
    module = "func.func @f(%a: f64, %b: f32) -> f32 {\n %n = arith.truncf %a : f64 to f32\n %s = arith.addf %n, %b : f32\n return %s : f32\n}"
    traced = trace(module, [narrow])
    found = explain_shapes(traced, Lineage(traced), traced.failed.diagnostics[0].op)
    assert [each.change for each in found.operands] == [
        "this pass changed it from f32",
        "this pass did not change it",
    ]
