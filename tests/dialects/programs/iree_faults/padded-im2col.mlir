// RUN: iree-opt --pass-pipeline='builtin.module(func.func(canonicalize))' %s
// A low padding that is folded into im2col does not move its rows.
func.func @f(%in: memref<1x2x1xf32>, %out: memref<1x3x1xf32>) {
  %zero = arith.constant 0.0 : f32
  %x = iree_codegen.load_from_buffer %in : memref<1x2x1xf32> -> tensor<1x2x1xf32>
  %empty = tensor.empty() : tensor<1x2x1xf32>
  %rows = iree_linalg_ext.im2col strides = [1] dilations = [1] kernel_size = [1]
    offsets = [0, 0, 0] output_sizes = [[1], [2], [1, 1]] batch_pos = [0] m_pos = [1] k_pos = [2]
    input_k_perm = [0, 1] output_perm = [0, 1, 2]
    ins(%x : tensor<1x2x1xf32>) outs(%empty : tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
  %y = tensor.pad %rows low[0, 1, 0] high[0, 0, 0] {
  ^bb0(%n: index, %m: index, %k: index):
    tensor.yield %zero : f32
  } : tensor<1x2x1xf32> to tensor<1x3x1xf32>
  iree_codegen.store_to_buffer %y, %out : tensor<1x3x1xf32> into memref<1x3x1xf32>
  return
}
