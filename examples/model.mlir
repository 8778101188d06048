// A dense layer: relu(x times w).
func.func @main(%x: tensor<8x48xf32>, %w: tensor<48x16xf32>) -> tensor<8x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<8x16xf32>
  %product = linalg.matmul ins(%x, %w : tensor<8x48xf32>, tensor<48x16xf32>) outs(%zeros : tensor<8x16xf32>) -> tensor<8x16xf32>
  %y = arith.maximumf %product, %zeros : tensor<8x16xf32>
  return %y : tensor<8x16xf32>
}
