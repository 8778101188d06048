// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-codegen-decompose-memrefs))' %s
// The innermost stride is applied twice.
func.func @f(%in: memref<16xf32>, %out: memref<1xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %even = memref.reinterpret_cast %in to offset: [0], sizes: [2, 2], strides: [4, 2] : memref<16xf32> to memref<2x2xf32, strided<[4, 2]>>
  %x = memref.load %even[%c1, %c1] : memref<2x2xf32, strided<[4, 2]>>
  memref.store %x, %out[%c0] : memref<1xf32>
  return
}
