// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-codegen-combine-result-layout-transformation))' %s
// The data is not moved past the low padding.
func.func @f(%in: memref<2xf32>, %out: memref<3xf32>) {
  %zero = arith.constant 0.0 : f32
  %x = iree_codegen.load_from_buffer %in : memref<2xf32> -> tensor<2xf32>
  %y = tensor.pad %x low[1] high[0] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<2xf32> to tensor<3xf32>
  iree_codegen.store_to_buffer %y, %out : tensor<3xf32> into memref<3xf32>
  return
}
