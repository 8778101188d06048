// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-codegen-decompose-memrefs))' %s
// A transfer past the end of a row goes on in the next.
func.func @f(%in: memref<2x2xf32>, %out: memref<2xf32>) {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = vector.transfer_read %in[%c0, %c1], %zero : memref<2x2xf32>, vector<2xf32>
  vector.store %x, %out[%c0] : memref<2xf32>, vector<2xf32>
  return
}
