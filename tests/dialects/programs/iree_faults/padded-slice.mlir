// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-codegen-combine-source-layout-transformation{test-combine-non-complex-chains=true}))' %s
// The padding of a slice is read from what lies behind the slice.
func.func @f(%in: memref<4xf32>, %out: memref<3xf32>) {
  %zero = arith.constant 0.0 : f32
  %x = iree_codegen.load_from_buffer %in : memref<4xf32> -> tensor<4xf32>
  %s = tensor.extract_slice %x[0] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %y = tensor.pad %s low[0] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<2xf32> to tensor<3xf32>
  iree_codegen.store_to_buffer %y, %out : tensor<3xf32> into memref<3xf32>
  return
}
