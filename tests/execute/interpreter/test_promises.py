"""A broken promise is undefined, a kept one changes nothing, and poison is a fault only when it is observed."""

import numpy as np
import pytest

from tests.execute.interpreter.harness import read, run
from tests.execute.interpreter.test_faults import DONE, FUNCTION, INPUTS
from tests.support import opt, trace
from workbench.execute.interpreter import interpret

VIEW = "memref<?xi32, strided<[1], offset: ?>>"
FIRST = f"\n%v0 = memref.load %v[%c0] : {VIEW}" + DONE
MASKED = (
    f"""%v = memref.subview %m[%c1] [%c1] [1] : memref<4xi32> to {VIEW}
  %k = vector.constant_mask [{{}}] : vector<4xi1>
  %w = vector.broadcast %x : i32 to vector<4xi32>
  vector.maskedstore %v[%c0], %k, %w : {VIEW}, vector<4xi1>, vector<4xi32>"""
    + DONE
)
LAUNCH = (
    """gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1)
  threads(%g, %h, %i) in (%j = %four, %k = %c1, %l = %c1) {{ %id = gpu.{} \n gpu.terminator }}"""
    + DONE
)
DISTINCT = (
    f"""%a = memref.subview %m[%c0] [%c1] [1] : memref<4xi32> to {VIEW}
  %b = memref.subview %m[{{}}] [%c1] [1] : memref<4xi32> to {VIEW}
  %v, %w = memref.distinct_objects %a, %b : {VIEW}, {VIEW}"""
    + FIRST
)
REALLOC = (
    """%a = memref.alloc() : memref<4xi32>
  %b = memref.realloc %a : memref<4xi32> to memref<2xi32>
  memref.store %x, {}"""
    + DONE
)
ALIGNED = (
    """%a = memref.alloc() {{alignment = {}}} : memref<4xi32>
  %b = memref.assume_alignment %a, 8192 : memref<4xi32>
  memref.store %x, %b[%c0] : memref<4xi32>"""
    + DONE
)
REDUCE = """%v = arith.constant dense<[7.0, {}]> : vector<2xf32>
  %f = vector.reduction <maxnumf>, %v fastmath<nnan> : vector<2xf32> into f32
  %r = arith.fptosi %f : f32 to i32"""

#: A body with a hole, what keeps the promise, what breaks it, and the op that is then at fault.
PROMISES = {
    "load": ("%v = memref.load %m[{}] {{alignment = 8}} : memref<4xi32>" + DONE, "%c0", "%c1", "memref.load"),
    "store": ("memref.store %x, %m[%c1] {{alignment = {}}} : memref<4xi32>" + DONE, 4, 8, "memref.store"),
    "vector": ("%v = vector.load %m[{}] {{alignment = 16}} : memref<4xi32>, vector<2xi32>" + DONE, "%c0", "%c1", "vector.load"),
    "allocation": (ALIGNED, 8192, 64, "memref.assume_alignment"),
    "thread": (LAUNCH, "thread_id x upper_bound 4", "thread_id x upper_bound 3", "gpu.thread_id"),
    "block": (LAUNCH, "block_dim x upper_bound 4", "block_dim x upper_bound 3", "gpu.block_dim"),
    "mask": (MASKED, 1, 2, "vector.maskedstore"),
    "row": (f"%v = memref.subview %m[{{}}] [%four] [1] : memref<4xi32> to {VIEW}" + FIRST, "%c0", "%c1", "memref.subview"),
    "distinct": (DISTINCT, "%c1", "%c0", "memref.distinct_objects"),
    "realloc": (REALLOC, "%b[%c0] : memref<2xi32>", "%a[%c0] : memref<4xi32>", "memref.store"),
    "read only": ("%b = bufferization.to_buffer %t {} : tensor<4xi32> to memref<4xi32>\n memref.store %x, %b[%c0] : memref<4xi32>" + DONE, "", "read_only", "memref.store"),
    "disjoint": ("%r = llvm.or disjoint %x, {} : i32", "%zero", "%x", "llvm.or"),
    "zero": ('%n = "llvm.intr.cttz"({}) <{{is_zero_poison = true}}> : (i32) -> i32\n %r = arith.addi %n, %x : i32', "%x", "%zero", "llvm.intr.cttz"),
    "lowest": ('%l = arith.constant {} : i32\n %r = "llvm.intr.abs"(%l) <{{is_int_min_poison = true}}> : (i32) -> i32', -7, -(2**31), "llvm.intr.abs"),
    "nnan": (REDUCE, "1.0", "0x7FC00000", "vector.reduction"),
}  # fmt: skip

#: A pure op on bad operands, and a use of its result that observes it.
SPECULATED = {
    "extract": ("%p = tensor.extract %t[%four] : tensor<4xi32>", "%r = arith.addi %p, %x : i32"),
    "insert": ("%p = tensor.insert %x into %t[%four] : tensor<4xi32>", "%r = tensor.extract %p[%c0] : tensor<4xi32>"),
    "empty": ("%n = arith.subi %c0, %four : index\n %p = tensor.empty(%n) : tensor<?xi32>\n %f = linalg.fill ins(%x : i32) outs(%p : tensor<?xi32>) -> tensor<?xi32>\n %s = arith.addi %f, %f : tensor<?xi32>\n %d = tensor.dim %s, %c0 : tensor<?xi32>", "%r = arith.index_cast %d : index to i32"),
    "subview": (f"%p = memref.subview %m[%four] [%c1] [1] : memref<4xi32> to {VIEW}\n %s = arith.select %yes, %p, %p : {VIEW}\n %q = memref.subview %s[%c0] [%c1] [1] : {VIEW} to {VIEW}", f"%r = memref.load %q[%c0] : {VIEW}"),
    "transfer_read": ("%p = vector.transfer_read %t[%c1], %x {in_bounds = [true]} : tensor<4xi32>, vector<4xi32>", "%r = vector.extract %p[0] : i32 from vector<4xi32>"),
    "apply": ("%p = affine.apply affine_map<()[a, b] -> (a mod b)>()[%four, %c0]", "%r = memref.load %m[%p] : memref<4xi32>"),
    "ipowi": ("%n = arith.subi %zero, %x : i32\n %p = math.ipowi %zero, %n : i32", "%r = arith.addi %p, %x : i32"),
}  # fmt: skip

NAN = "%nan = arith.constant 0x7FC00000 : f32\n"
TOSA = """%l = arith.constant dense<[-2147483648, -1]> : tensor<2xi32>
  %s = tosa.{} -> tensor<{}xi32>
  %r = tensor.extract %s[%c0] : tensor<{}xi32>"""
UNSPECIFIED = {
    "arith.fptosi": NAN + "%r = arith.fptosi %nan : f32 to i32",
    "complex.mul": "%a = complex.constant [0x7F800000 : f32, 0.0 : f32] : complex<f32>\n %p = complex.mul %a, %a : complex<f32>\n %f = complex.im %p : complex<f32>\n %r = arith.bitcast %f : f32 to i32",
    "tosa.add": TOSA.format("add %l, %l : (tensor<2xi32>, tensor<2xi32>)", 2, 2),
    "tosa.abs": TOSA.format("abs %l : (tensor<2xi32>)", 2, 2),
    "tosa.reduce_sum": TOSA.format("reduce_sum %l {axis = 0 : i32} : (tensor<2xi32>)", 1, 1),
}  # fmt: skip


def outcome(name):
    bodies = {
        f"{key} {at}": body.format(holes[at]) for key, (body, *holes) in PROMISES.items() for at in (0, 1)
    }
    bodies |= {f"{key} unused": body + DONE for key, (body, _) in SPECULATED.items()}
    bodies |= {f"{key} used": "\n".join(parts) for key, parts in SPECULATED.items()} | UNSPECIFIED
    ir = read("".join(FUNCTION.format(name=key, body=body) for key, body in bodies.items()))
    return interpret(ir, name, INPUTS), ir.tree.ops


@pytest.mark.parametrize("name", PROMISES)
def test_a_promise_is_held_against_the_run(name):
    (kept, _), (broken, ops) = outcome(f"{name} 0"), outcome(f"{name} 1")
    assert (kept.reason, kept.fault, kept.latent, kept.results) == ("", None, None, (7,))
    assert broken.fault, broken.reason
    assert ops[broken.fault.op].name == PROMISES[name][3]


@pytest.mark.parametrize("name", SPECULATED)
def test_a_pure_op_is_at_fault_only_if_its_result_is_observed(name):
    (unused, ops), (used, _) = outcome(f"{name} unused"), outcome(f"{name} used")
    assert (unused.reason, unused.fault, unused.results) == ("", None, (7,))
    assert used.fault, used.reason
    assert ops[used.fault.op].name.endswith(f".{name}")
    assert used.fault.message.startswith(unused.latent.message)


@pytest.mark.parametrize("name", UNSPECIFIED)
def test_a_result_that_is_left_open_makes_the_inputs_unusable(name):
    result, ops = outcome(name)
    assert (result.status, result.obstacle, ops[result.blocker].name) == ("unsupported", "unspecified", name)


def test_only_the_lanes_that_are_out_of_bounds_are_poison():
    module = """func.func @main(%t: tensor<4xi32>) -> tensor<6xi32> {
      %four = arith.constant 4 : index
      %nine = arith.constant 9 : i32
      %r = tensor.generate {
      ^bb0(%i: index):
        %inside = arith.cmpi ult, %i, %four : index
        %e = tensor.extract %t[%i] : tensor<4xi32>
        %s = arith.select %inside, %e, %nine : i32
        tensor.yield %s : i32
      } : tensor<6xi32>
      return %r : tensor<6xi32>
    }"""
    result = run(module, INPUTS[0])
    assert (result.results[0].tolist(), result.latent.kind) == ([1, 2, 3, 4, 9, 9], "out-of-bounds")


@pytest.mark.parametrize("function", ["exp", "sin", "cos"])
def test_an_approximation_may_convert_a_nan_whose_integer_does_not_matter(function):
    module = f"""func.func @main(%x: vector<2xf32>) -> vector<2xf32> {{
      %y = math.{function} %x : vector<2xf32>
      return %y : vector<2xf32>
    }}"""
    ir = trace(module, "test-math-polynomial-approximation", opt("mlir-opt-22")).stages[1].ir
    assert "arith.fptosi" in ir.text
    x = np.array([np.nan, 0.5], np.float32)
    np.testing.assert_allclose(interpret(ir, "main", [x]).results[0], getattr(np, function)(x), rtol=1e-5)
