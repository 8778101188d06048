// One dense layer: x times w, plus a bias.
func.func @main(%x: tensor<16x32xf32>, %w: tensor<32x24xf32>, %bias: tensor<24xf32>) -> tensor<16x24xf32> {
  %zero = arith.constant 0.0 : f32
  %accumulator = tensor.empty() : tensor<16x24xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%accumulator : tensor<16x24xf32>) -> tensor<16x24xf32>
  %product = linalg.matmul ins(%x, %w : tensor<16x32xf32>, tensor<32x24xf32>) outs(%zeros : tensor<16x24xf32>) -> tensor<16x24xf32>
  %out = bufferization.alloc_tensor() : tensor<16x24xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]} ins(%product, %bias : tensor<16x24xf32>, tensor<24xf32>) outs(%out : tensor<16x24xf32>) {
  ^bb0(%p: f32, %b: f32, %unused: f32):
    %sum = arith.addf %p, %b : f32
    linalg.yield %sum : f32
  } -> tensor<16x24xf32>
  return %y : tensor<16x24xf32>
}
