// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-codegen-generic-vectorization{vectorize-map-store=true},iree-linalg-ext-decompose-map-store))' %s
// The innermost stride is taken for 1.
func.func @f(%in: memref<2x2xf32>, %out: memref<8xf32>) {
  %x = iree_codegen.load_from_buffer %in : memref<2x2xf32> -> tensor<2x2xf32>
  %even = memref.reinterpret_cast %out to offset: [0], sizes: [2, 2], strides: [4, 2] : memref<8xf32> to memref<2x2xf32, strided<[4, 2]>>
  %any = memref.cast %even : memref<2x2xf32, strided<[4, 2]>> to memref<?x?xf32, strided<[?, ?], offset: ?>>
  iree_linalg_ext.map_store %x into %any {
  ^bb0(%i: index, %j: index):
    %true = arith.constant true
    iree_linalg_ext.yield %i, %j, %true : index, index, i1
  } : tensor<2x2xf32> into memref<?x?xf32, strided<[?, ?], offset: ?>>
  return
}
