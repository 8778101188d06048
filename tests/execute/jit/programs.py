"""Small programs of every supported dialect, each with inputs and what a run must give."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tests.support import conda_bindings, opt, trace
from workbench.execute.model import RunOptions
from workbench.execute.runner import Runner
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import ToolchainSpec

TOOLCHAINS = {
    "default": ToolchainSpec,
    "opt22": lambda: opt("mlir-opt-22"),
    "opt19": lambda: opt("mlir-opt-19"),
    "bindings19": conda_bindings,
}


def runner(module, pipeline=(), toolchain="default", entry=None, **options):
    spec = TOOLCHAINS[toolchain]() if isinstance(toolchain, str) else toolchain
    traced = trace(module, pipeline, spec)
    assert traced.failed is None, traced.failed.diagnostics
    return Runner(traced, open_toolchain(spec), entry, RunOptions(**options), Monitor())


def run(module, *inputs, **keywords):
    with runner(module, **keywords) as stages:
        return stages.run(0, inputs)


@dataclass
class Program:
    text: str
    inputs: tuple = ()
    results: tuple = ()
    printed: str = ""
    #: The toolchains whose MLIR has these ops in this syntax.
    toolchains: tuple = tuple(TOOLCHAINS)


A = np.arange(6, dtype=np.float32).reshape(2, 3) - 2
BF16 = np.array([1.0, 257.0, -0.3], ml_dtypes.bfloat16)
NEW = ("default", "opt22")

PROGRAMS = {
    "scalars": Program(
        """func.func @main(%a: i1, %b: i8, %c: i4, %d: f16, %e: bf16, %f: f64, %g: index, %h: ui16)
            -> (i1, i8, i4, f16, bf16, f32, index, ui16, bf16) {
          %0 = arith.xori %a, %a : i1
          %1 = arith.addi %b, %b : i8
          %2 = arith.addi %c, %c : i4
          %3 = arith.mulf %d, %d : f16
          %4 = arith.mulf %e, %e : bf16
          %5 = arith.truncf %f : f64 to f32
          %6 = index.mul %g, %g
          %7 = arith.truncf %f : f64 to bf16
          return %0, %1, %2, %3, %4, %5, %6, %h, %7 : i1, i8, i4, f16, bf16, f32, index, ui16, bf16
        }""",
        (True, 100, 5, 1.5, 17.0, 1 + 2**-8 + 2**-40, -3, 65535),
        (False, -56, -6, 2.25, 288.0, 1 + 2**-8, 9, 65535, 1 + 2**-7),
    ),
    "gather": Program(
        """func.func @main(%m: memref<4xi32>, %at: vector<2xi32>, %mask: vector<2xi1>) -> vector<2xi32> {
          %c0 = arith.constant 0 : index
          %r = vector.gather %m[%c0][%at], %mask, %at
            : memref<4xi32>, vector<2xi32>, vector<2xi1>, vector<2xi32> into vector<2xi32>
          return %r : vector<2xi32>
        }""",
        ([5, 6, 7, 8], [3, 1], [True, False]),
        ([8, 1],),
    ),
    "shape": Program(
        """func.func @main(%t: tensor<?x?xf32>) -> index {
          %shape = shape.shape_of %t : tensor<?x?xf32> -> tensor<?xindex>
          %count = shape.num_elements %shape : tensor<?xindex> -> index
          return %count : index
        }""",
        (A,),
        (6,),
    ),
    "sparse": Program(
        """!rows = tensor<2x3xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
        func.func @main(%a: tensor<2x3xf32>, %x: tensor<3xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
          %s = sparse_tensor.convert %a : tensor<2x3xf32> to !rows
          %r = linalg.matvec ins(%s, %x : !rows, tensor<3xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
          return %r : tensor<2xf32>
        }""",
        (A, [1, 2, 3], [10, 20]),
        ([6, 34],),
        toolchains=NEW,
    ),
    "rounded division": Program(
        """func.func @main(%a: vector<4xi8>, %b: vector<4xi8>) -> (vector<4xi8>, vector<4xi8>, vector<4xi8>) {
          %0 = arith.ceildivsi %a, %b : vector<4xi8>
          %1 = arith.floordivsi %a, %b : vector<4xi8>
          %2 = arith.ceildivui %a, %b : vector<4xi8>
          return %0, %1, %2 : vector<4xi8>, vector<4xi8>, vector<4xi8>
        }""",
        ([-128, 7, -7, 0], [10, -2, -2, 3]),
        ([-12, -3, 4, 0], [-13, -4, 3, 0], [13, 1, 1, 0]),
    ),
    "maths": Program(
        """func.func @main(%x: f32, %n: i32, %v: vector<2xf16>) -> (f32, f32, f32, i32, f32, vector<2xf16>, f32) {
          %0 = math.erf %x : f32
          %1 = math.tanh %x : f32
          %2 = math.fpowi %x, %n : f32, i32
          %3 = math.ipowi %n, %n : i32
          %4 = math.rsqrt %x : f32
          %5 = math.atan2 %v, %v : vector<2xf16>
          %tiny = arith.constant 1.0e-12 : f32
          %small = arith.mulf %x, %tiny : f32
          %6 = math.log1p %small : f32
          return %0, %1, %2, %3, %4, %5, %6 : f32, f32, f32, i32, f32, vector<2xf16>, f32
        }""",
        (0.25, 3, [1.0, 2.0]),
        (0.27632639, np.tanh(0.25), 0.25**3, 27, 2.0, [0.78515625] * 2, 0.25e-12),
    ),
    "complex": Program(
        """func.func @main(%z: complex<f32>, %t: tensor<2xcomplex<f64>>) -> (complex<f32>, f64, tensor<2xcomplex<f64>>) {
          %c1 = arith.constant 1 : index
          %0 = complex.mul %z, %z : complex<f32>
          %e = tensor.extract %t[%c1] : tensor<2xcomplex<f64>>
          %1 = complex.abs %e : complex<f64>
          return %0, %1, %t : complex<f32>, f64, tensor<2xcomplex<f64>>
        }""",
        (1 + 2j, [1j, 3 + 4j]),
        (-3 + 4j, 5.0, [1j, 3 + 4j]),
    ),
    "vectors": Program(
        """func.func @main(%a: vector<2x3xf32>, %m: vector<2x3xi1>) -> (vector<2x2xf32>, vector<2xf32>, vector<3x2xi1>) {
          %zero = arith.constant dense<0.0> : vector<2x2xf32>
          %start = arith.constant dense<0.0> : vector<2xf32>
          %0 = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>],
            iterator_types = ["parallel", "parallel", "reduction"]} %a, %a, %zero : vector<2x3xf32>, vector<2x3xf32> into vector<2x2xf32>
          %1 = vector.multi_reduction <add>, %a, %start [1] : vector<2x3xf32> to vector<2xf32>
          %2 = vector.transpose %m, [1, 0] : vector<2x3xi1> to vector<3x2xi1>
          return %0, %1, %2 : vector<2x2xf32>, vector<2xf32>, vector<3x2xi1>
        }""",
        (A, A > 1),
        (A @ A.T, A.sum(1), (A > 1).T),
    ),
    "transfers": Program(
        """func.func @main(%t: tensor<?x?xf32>, %n: index) -> (tensor<?x?xf32>, vector<4x2xf32>, vector<2x4xf32>) {
          %c0 = arith.constant 0 : index
          %pad = arith.constant 9.0 : f32
          %0 = vector.transfer_read %t[%c0, %c0], %pad {permutation_map = affine_map<(i, j) -> (j, i)>} : tensor<?x?xf32>, vector<4x2xf32>
          %mask = vector.create_mask %n, %n : vector<2x4xi1>
          %1 = vector.mask %mask { vector.transfer_read %t[%c0, %c0], %pad : tensor<?x?xf32>, vector<2x4xf32> } : vector<2x4xi1> -> vector<2x4xf32>
          %2 = vector.transfer_write %1, %t[%c0, %c0] : vector<2x4xf32>, tensor<?x?xf32>
          return %2, %0, %1 : tensor<?x?xf32>, vector<4x2xf32>, vector<2x4xf32>
        }""",
        (A, 1),
        ([[-2, 9, 9], [9, 9, 9]], [*A.T, [9, 9]], [[-2, 9, 9, 9], [9, 9, 9, 9]]),
    ),
    "tensors": Program(
        """func.func private @twice(%t: tensor<?x3xf32>) -> tensor<?x3xf32> {
          %0 = arith.addf %t, %t : tensor<?x3xf32>
          return %0 : tensor<?x3xf32>
        }
        func.func @main(%t: tensor<?x3xf32>, %b: tensor<3xbf16>) -> (tensor<?xf32>, tensor<3xbf16>, tensor<?x4xf32>, tensor<?x3xf32>) {
          %0 = call @twice(%t) : (tensor<?x3xf32>) -> tensor<?x3xf32>
          %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<?x3xf32> into tensor<?xf32>
          %2 = arith.mulf %b, %b : tensor<3xbf16>
          %one = arith.constant 1.0 : f32
          %3 = tensor.pad %t low[0, 1] high[0, 0] { ^bb0(%i: index, %j: index): tensor.yield %one : f32 } : tensor<?x3xf32> to tensor<?x4xf32>
          %4 = tensor.concat dim(0) %t, %0 : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
          return %1, %2, %3, %4 : tensor<?xf32>, tensor<3xbf16>, tensor<?x4xf32>, tensor<?x3xf32>
        }""",
        (A, BF16),
        (
            2 * A.ravel(),
            BF16 * BF16,
            np.pad(A, ((0, 0), (1, 0)), constant_values=1),
            np.concatenate([A, 2 * A]),
        ),
    ),
    "slice that drops a unit dimension": Program(
        """func.func @main(%row: tensor<1x?xi32>, %dest: tensor<1x3x2xi32>, %n: index) -> (tensor<1x3x2xi32>, tensor<1x?xi32>) {
          %0 = tensor.insert_slice %row into %dest[0, 0, 1] [1, %n, 1] [1, 1, 1] : tensor<1x?xi32> into tensor<1x3x2xi32>
          %1 = tensor.extract_slice %0[0, 0, 1] [1, %n, 1] [1, 1, 1] : tensor<1x3x2xi32> to tensor<1x?xi32>
          return %0, %1 : tensor<1x3x2xi32>, tensor<1x?xi32>
        }""",
        ([[1, 2]], np.zeros((1, 3, 2), np.int32), 2),
        ([[[0, 1], [0, 2], [0, 0]]], [[1, 2]]),
    ),
    "softmax and pack": Program(
        """func.func @main(%t: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x2x2xf32>, tensor<2x3xf32>) {
          %e = tensor.empty() : tensor<2x3xf32>
          %0 = linalg.softmax dimension(1) ins(%t : tensor<2x3xf32>) outs(%e : tensor<2x3xf32>) -> tensor<2x3xf32>
          %p = tensor.empty() : tensor<2x2x2xf32>
          %pad = arith.constant 7.0 : f32
          %1 = linalg.pack %t padding_value(%pad : f32) inner_dims_pos = [1] inner_tiles = [2] into %p : tensor<2x3xf32> -> tensor<2x2x2xf32>
          %2 = linalg.unpack %1 inner_dims_pos = [1] inner_tiles = [2] into %e : tensor<2x2x2xf32> -> tensor<2x3xf32>
          return %0, %1, %2 : tensor<2x3xf32>, tensor<2x2x2xf32>, tensor<2x3xf32>
        }""",
        (A,),
        (np.exp(A) / np.exp(A).sum(1, keepdims=True), [[[-2, -1], [0, 7]], [[1, 2], [3, 7]]], A),
        toolchains=NEW,
    ),
    "loops": Program(
        """func.func @main(%t: tensor<4xi64>, %m: memref<2x3xf32>) -> (tensor<4xi64>, f32) {
          %0 = scf.forall (%i) in (4) shared_outs(%o = %t) -> tensor<4xi64> {
            %n = arith.index_cast %i : index to i64
            %s = tensor.from_elements %n : tensor<1xi64>
            scf.forall.in_parallel { tensor.parallel_insert_slice %s into %o[%i] [1] [1] : tensor<1xi64> into tensor<4xi64> }
          }
          %1 = affine.parallel (%i, %j) = (0, 0) to (2, 3) reduce ("addf") -> f32 {
            %v = affine.load %m[%i, %j] : memref<2x3xf32>
            affine.yield %v : f32
          }
          return %0, %1 : tensor<4xi64>, f32
        }""",
        ([9] * 4, A),
        ([0, 1, 2, 3], 3.0),
    ),
    "layouts": Program(
        """func.func @main(%a: memref<2x3xf32, strided<[1, 5], offset: 2>>, %b: memref<*xf32>, %c: memref<?xf32, affine_map<(i)[s] -> (2 * i + s)>>)
            -> (memref<2x2xf32, strided<[1, 5], offset: 7>>, memref<*xf32>, memref<?xf32>) {
          %0 = memref.subview %a[0, 1] [2, 2] [1, 1] : memref<2x3xf32, strided<[1, 5], offset: 2>> to memref<2x2xf32, strided<[1, 5], offset: 7>>
          %c2 = arith.constant 2 : index
          %1 = memref.alloc(%c2) : memref<?xf32>
          memref.copy %c, %1 : memref<?xf32, affine_map<(i)[s] -> (2 * i + s)>> to memref<?xf32>
          return %0, %b, %1 : memref<2x2xf32, strided<[1, 5], offset: 7>>, memref<*xf32>, memref<?xf32>
        }""",
        (A, A.T, [5.0, 6.0]),
        (A[:, 1:], A.T, [5, 6]),
    ),
    "tosa": Program(
        """func.func @main(%a: tensor<2x3xf32>, %b: tensor<1x3xf32>) -> (tensor<2x1xf32>, tensor<2xi32>) {
          %0 = tosa.add %a, %b : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
          %1 = tosa.exp %0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
          %2 = "tosa.reduce_sum"(%1) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
          %3 = "tosa.argmax"(%a) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2xi32>
          return %2, %3 : tensor<2x1xf32>, tensor<2xi32>
        }""",
        (A, A[:1]),
        (np.exp(A + A[:1]).sum(1, keepdims=True), [2, 2]),
    ),
    "stablehlo": Program(
        """func.func @main(%a: tensor<2x3xf32>, %u: tensor<2xui8>) -> (tensor<2x2xf32>, tensor<2xui8>, tensor<2xf32>) {
          %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [1] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>
          %1 = stablehlo.add %u, %u : tensor<2xui8>
          %zero = stablehlo.constant dense<0.0> : tensor<f32>
          %2 = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
          return %0, %1, %2 : tensor<2x2xf32>, tensor<2xui8>, tensor<2xf32>
        }""",
        (A, [100, 200]),
        (A @ A.T, [200, 144], A.sum(1)),
        toolchains=("default",),
    ),
    "large constants": Program(
        f"""memref.global "private" @table : memref<600xi32> = dense<{list(range(600))}>
        func.func @main(%i: index) -> (i32, i1, i16) {{
          %g = memref.get_global @table : memref<600xi32>
          %0 = memref.load %g[%i] : memref<600xi32>
          %1 = arith.addi %0, %0 : i32
          memref.store %1, %g[%i] : memref<600xi32>
          %2 = memref.load %g[%i] : memref<600xi32>
          %bits = arith.constant dense<{str([i % 3 == 0 for i in range(9000)]).lower()}> : tensor<9000xi1>
          %3 = tensor.extract %bits[%i] : tensor<9000xi1>
          %lanes = arith.constant dense<{list(range(520))}> : vector<520xi16>
          %4 = vector.extract %lanes[%i] : i16 from vector<520xi16>
          return %2, %3, %4 : i32, i1, i16
        }}""",
        (513,),
        (1026, True, 513),
    ),
    "ops that we lower ourselves": Program(
        """func.func @main(%m: memref<2x3xf32>, %x: f32, %t: tensor<2xf32>) -> (vector<2x2xf32>, i1, i1, f32, tensor<2xi32>, f32) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %0 = vector.load %m[%c0, %c1] : memref<2x3xf32>, vector<2x2xf32>
          vector.store %0, %m[%c0, %c0] : memref<2x3xf32>, vector<2x2xf32>
          %1 = math.isinf %x : f32
          %2 = math.isnormal %x : f32
          %near = memref.alloc() : memref<f32, 1>
          memref.store %x, %near[] : memref<f32, 1>
          %y = memref.load %near[] : memref<f32, 1>
          memref.dealloc %near : memref<f32, 1>
          %3 = math.expm1 %y : f32
          %4 = tensor.bitcast %t : tensor<2xf32> to tensor<2xi32>
          %low = memref.load %m[%c0, %c0] : memref<2x3xf32>
          %high = memref.load %m[%c1, %c0] : memref<2x3xf32>
          %big = arith.addf %high, %high : f32
          %5 = math.clampf %big to [%low, %high] : f32
          return %0, %1, %2, %3, %4, %5 : vector<2x2xf32>, i1, i1, f32, tensor<2xi32>, f32
        }""",
        (A, 2e-7, [0.0, 1.0]),
        (A[:, 1:], False, True, 2e-7, [0, 0x3F800000], 2.0),
        toolchains=NEW,
    ),
    "odd widths and masked lanes": Program(
        """func.func @main(%m: memref<i5>, %n: i37, %v: vector<2xf32>, %on: vector<2xi1>, %d: f64) -> (i5, i37, f32, f16) {
          %one = arith.constant 1 : i5
          %wide_one = arith.constant 1 : i37
          %x = memref.load %m[] : memref<i5>
          %0 = arith.shrui %x, %one : i5
          %1 = arith.shrui %n, %wide_one : i37
          %2 = vector.mask %on { vector.reduction <maximumf>, %v : vector<2xf32> into f32 } : vector<2xi1> -> f32
          %3 = arith.truncf %d : f64 to f16
          return %0, %1, %2, %3 : i5, i37, f32, f16
        }""",
        (-2, -2, [-3.0, 5.0], [True, False], 0.5),
        (15, 2**36 - 1, -3.0, 0.5),
    ),
    "async": Program(
        """func.func @main(%x: i32) -> i32 {
          %token, %value = async.execute -> !async.value<i32> {
            %0 = arith.addi %x, %x : i32
            async.yield %0 : i32
          }
          async.await %token : !async.token
          %1 = async.await %value : !async.value<i32>
          return %1 : i32
        }""",
        (4,),
        (8,),
    ),
    "printing": Program(
        """func.func private @printMemrefF32(tensor<*xf32>)
        func.func private @printMemrefI32(memref<*xi32>) attributes {llvm.emit_c_interface}
        func.func @main() {
          %t = arith.constant dense<[[1.5, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
          %u = tensor.cast %t : tensor<2x2xf32> to tensor<*xf32>
          call @printMemrefF32(%u) : (tensor<*xf32>) -> ()
          %v = arith.constant dense<[[1, -2], [3, 4]]> : vector<2x2xi8>
          vector.print %v : vector<2x2xi8>
          %h = arith.constant 0.5 : bf16
          vector.print %h : bf16
          vector.print str "done\\n"
          %m = memref.alloca() : memref<i32>
          %n = memref.cast %m : memref<i32> to memref<*xi32>
          call @printMemrefI32(%n) : (memref<*xi32>) -> ()
          return
        }""",
        printed="Unranked Memref base@ = 0x0 rank = 2 offset = 0 sizes = [2, 2] strides = [2, 1] data = \n"
        "[[1.5,   2], \n [3,   4]]\n( ( 1, -2 ), ( 3, 4 ) )\n0.5\ndone\n"
        "Unranked Memref base@ = 0x0 rank = 0 offset = 0 sizes = [] strides = [] data = \n[-1]\n",
    ),
}
