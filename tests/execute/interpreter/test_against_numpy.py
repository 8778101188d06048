"""Ops that the JIT's lowering lacks, and the paths that only large operands take."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.execute.interpreter.harness import outputs, run
from tests.support import opt
from workbench.execute.interpreter.structured import contraction
from workbench.execute.interpreter.structured import run as structured

CUBE = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
CONVOLUTION = """func.func @main(%i: tensor<?x?x?x?xT>, %w: tensor<?x?x?x?xT>, %o: tensor<?x?x?x?xT>) -> tensor<?x?x?x?xT> {
  %r = linalg.conv_2d_nchw_fchw {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%i, %w : tensor<?x?x?x?xT>, tensor<?x?x?x?xT>) outs(%o : tensor<?x?x?x?xT>) -> tensor<?x?x?x?xT>
  return %r : tensor<?x?x?x?xT>
}"""


def test_gather_scatter_and_concat():
    module = """func.func @main(%t: tensor<2x3x4xi32>, %at: tensor<2x2xindex>) -> (tensor<2x3xi32>, tensor<2x3x4xi32>, tensor<2x6xi32>) {
      %g = tensor.gather %t[%at] gather_dims([0, 2]) : (tensor<2x3x4xi32>, tensor<2x2xindex>) -> tensor<2x3xi32>
      %z = arith.constant dense<0> : tensor<2x3x4xi32>
      %s = tensor.scatter %g into %z[%at] scatter_dims([0, 2]) unique : (tensor<2x3xi32>, tensor<2x3x4xi32>, tensor<2x2xindex>) -> tensor<2x3x4xi32>
      %c = tensor.concat dim(1) %g, %g : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x6xi32>
      return %g, %s, %c : tensor<2x3xi32>, tensor<2x3x4xi32>, tensor<2x6xi32>
    }"""
    rows, scattered = CUBE[[1, 0], :, [3, 2]], np.zeros_like(CUBE)
    scattered[[1, 0], :, [3, 2]] = rows
    wanted = [rows.tolist(), scattered.tolist(), np.hstack([rows, rows]).tolist()]
    assert outputs(run(module, CUBE, [[1, 3], [0, 2]]))[0] == wanted


@pytest.mark.parametrize(("dialect", "version"), [("linalg", None), ("tensor", "mlir-opt-19")])
def test_pack_and_unpack(dialect, version):
    tiling = "outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 1] inner_tiles = [2, 2]"
    module = f"""func.func @main(%t: tensor<2x3x4xi32>, %x: i32) -> (tensor<2x2x2x2x2xi32>, tensor<2x3x4xi32>) {{
      %e = tensor.empty() : tensor<2x2x2x2x2xi32>
      %f = tensor.empty() : tensor<2x3x4xi32>
      %p = {dialect}.pack %t padding_value(%x : i32) {tiling} into %e : tensor<2x3x4xi32> -> tensor<2x2x2x2x2xi32>
      %u = {dialect}.unpack %p {tiling} into %f : tensor<2x2x2x2x2xi32> -> tensor<2x3x4xi32>
      return %p, %u : tensor<2x2x2x2x2xi32>, tensor<2x3x4xi32>
    }}"""
    packed, unpacked = run(module, CUBE, -1, spec=version and opt(version)).results
    for (j, k, i, inner_k, inner_j), value in np.ndenumerate(packed):
        assert value == (CUBE[i, 2 * j + inner_j, 2 * k + inner_k] if 2 * j + inner_j < 3 else -1)
    assert unpacked.tolist() == CUBE.tolist()


def test_softmax_elementwise_and_contract():
    module = """func.func @main(%t: tensor<2x3xf32>, %v: tensor<3xf32>, %o: tensor<2xf32>) -> tensor<2xf32> {
      %e = tensor.empty() : tensor<2x3xf32>
      %s = linalg.softmax dimension(0) ins(%t : tensor<2x3xf32>) outs(%e : tensor<2x3xf32>) -> tensor<2x3xf32>
      %d = linalg.elementwise kind=#linalg.elementwise_kind<sub> ins(%s, %t : tensor<2x3xf32>, tensor<2x3xf32>) outs(%e : tensor<2x3xf32>) -> tensor<2x3xf32>
      %r = linalg.contract indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]
        ins(%d, %v : tensor<2x3xf32>, tensor<3xf32>) outs(%o : tensor<2xf32>) -> tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    t, v = np.array([[1.0, 5, -2], [0, 3, 4]]), np.array([1.0, 2, 3])
    (found,) = run(module, t, v, np.ones(2), spec=opt("mlir-opt-22")).results
    np.testing.assert_allclose(found, 1 + (np.exp(t) / np.exp(t).sum(0) - t) @ v, rtol=1e-6)


def test_scans_indices_and_classes():
    module = """func.func @main(%v: vector<2x3xi32>, %s: vector<2xi32>, %i: index, %f: vector<4xf16>) -> (vector<2x3xi32>, vector<2x3xi32>, vector<2xi32>, index, index, vector<4xi1>, vector<2x3xi32>) {
      %a, %b = vector.scan <add>, %v, %s {inclusive = true, reduction_dim = 1} : vector<2x3xi32>, vector<2xi32>
      %c, %d = vector.scan <mul>, %v, %s {inclusive = false, reduction_dim = 1} : vector<2x3xi32>, vector<2xi32>
      %p:3 = affine.delinearize_index %i into (4, 5) : index, index, index
      %l = affine.linearize_index disjoint [%p#0, %p#2, %p#1] by (9, 5, 4) : index
      %n = math.isnormal %f : vector<4xf16>
      %k = arith.constant dense<[[3, -1, 0], [-2, 2, 31]]> : vector<2x3xi32>
      %w = math.ipowi %v, %k : vector<2x3xi32>
      return %a, %c, %d, %p#1, %l, %n, %w : vector<2x3xi32>, vector<2x3xi32>, vector<2xi32>, index, index, vector<4xi1>, vector<2x3xi32>
    }"""
    found = run(module, [[2, -1, 3], [4, 5, 2]], [2, 3], 33, [1, 0, 1e-6, np.inf], spec=opt("mlir-opt-22"))
    scans = [[[2, 1, 4], [4, 9, 11]], [[2, 4, -4], [3, 12, 60]], [-4, 60]]
    assert outputs(found)[0] == [*scans, 2, 34, [True, False, False, False], [[8, -1, 1], [0, 25, -(2**31)]]]


@settings(max_examples=30)
@given(st.lists(st.integers(1, 4), min_size=7, max_size=7), st.sampled_from([3, 50, 10**6]), st.booleans())
def test_a_convolution_is_the_same_however_it_is_cut(sizes, limit, blas):
    n, f, c, height, width, kh, kw = sizes
    random = np.random.default_rng(sizes)
    shapes = (n, c, 2 * height + kh - 2, width + kw - 1), (f, c, kh, kw), (n, f, height, width)
    image, weights, start = (random.integers(-9, 9, shape).astype(np.float32) for shape in shapes)
    windows = np.lib.stride_tricks.sliding_window_view(image, (kh, kw), (2, 3))[:, :, ::2]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(structured, "_LANES", limit)
        patch.setattr(structured, "BLAS_POINTS", 1 if blas else 10**9)
        patch.setattr(contraction, "_COPIED_ELEMENTS", limit)
        (found,) = run(CONVOLUTION.replace("xT", "xf32"), image, weights, start).results
    assert found.tolist() == (start + np.einsum("nchwij,fcij->nfhw", windows, weights)).tolist()


def test_no_fast_path_hides_narrow_accumulation(monkeypatch):
    monkeypatch.setattr(structured, "BLAS_POINTS", 1)
    (found,) = run(
        CONVOLUTION.replace("xT", "xf16"),
        np.ones((1, 3000, 1, 1)),
        np.ones((300, 3000, 1, 1)),
        np.zeros((1, 300, 1, 1)),
    ).results
    assert set(found.ravel().tolist()) == {2048}


def test_an_unpack_with_a_spare_tile_is_not_specified():
    module = """func.func @main(%a: tensor<?x4xi32>, %d: tensor<?xi32>) -> tensor<?xi32> {
      %0 = linalg.unpack %a inner_dims_pos = [0] inner_tiles = [4] into %d : tensor<?x4xi32> -> tensor<?xi32>
      return %0 : tensor<?xi32> }"""
    tiles = np.arange(8, dtype=np.int32).reshape(2, 4)
    assert outputs(run(module, tiles, np.zeros(5, np.int32)))[0] == [[0, 1, 2, 3, 4]]
    assert run(module, tiles, np.zeros(4, np.int32)).obstacle == "unspecified"
