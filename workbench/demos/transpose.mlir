// Attention scores: heads move to the front, then one matmul per head.
func.func @main(%queries: tensor<16x64x64xf32>, %keys: tensor<64x64x32xf32>) -> tensor<64x16x32xf32> {
  %zero = arith.constant 0.0 : f32
  %by_head = tensor.empty() : tensor<64x16x64xf32>
  %heads = linalg.transpose ins(%queries : tensor<16x64x64xf32>) outs(%by_head : tensor<64x16x64xf32>) permutation = [1, 0, 2]
  %empty = tensor.empty() : tensor<64x16x32xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<64x16x32xf32>) -> tensor<64x16x32xf32>
  %scores = linalg.batch_matmul ins(%heads, %keys : tensor<64x16x64xf32>, tensor<64x64x32xf32>) outs(%init : tensor<64x16x32xf32>) -> tensor<64x16x32xf32>
  %eighth = arith.constant 0.125 : f32
  %out = tensor.empty() : tensor<64x16x32xf32>
  %scaled = linalg.generic {indexing_maps = [affine_map<(h, q, k) -> (h, q, k)>, affine_map<(h, q, k) -> (h, q, k)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%scores : tensor<64x16x32xf32>) outs(%out : tensor<64x16x32xf32>) {
  ^bb0(%score: f32, %unused: f32):
    %product = arith.mulf %score, %eighth : f32
    linalg.yield %product : f32
  } -> tensor<64x16x32xf32>
  return %scaled : tensor<64x16x32xf32>
}
