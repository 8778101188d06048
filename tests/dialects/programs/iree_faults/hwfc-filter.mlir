// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-linalg-ext-convert-conv-to-im2col-op))' %s
// With an HWFC filter, the windows are laid out in another order than the filter.
func.func @f(%image: memref<1x3x3x2xf32>, %filter: memref<2x2x2x2xf32>, %out: memref<1x2x2x2xf32>) {
  %x = iree_codegen.load_from_buffer %image : memref<1x3x3x2xf32> -> tensor<1x3x3x2xf32>
  %w = iree_codegen.load_from_buffer %filter : memref<2x2x2x2xf32> -> tensor<2x2x2x2xf32>
  %start = iree_codegen.load_from_buffer %out : memref<1x2x2x2xf32> -> tensor<1x2x2x2xf32>
  %y = linalg.generic {
    indexing_maps = [
      affine_map<(n, f, h, w, c, i, j) -> (n, h + i, w + j, c)>,
      affine_map<(n, f, h, w, c, i, j) -> (i, j, f, c)>,
      affine_map<(n, f, h, w, c, i, j) -> (n, h, w, f)>],
    iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]
  } ins(%x, %w : tensor<1x3x3x2xf32>, tensor<2x2x2x2xf32>) outs(%start : tensor<1x2x2x2xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x2x2x2xf32>
  iree_codegen.store_to_buffer %y, %out : tensor<1x2x2x2xf32> into memref<1x2x2x2xf32>
  return
}
