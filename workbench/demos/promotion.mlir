// A bf16 matmul that accumulates in f32.
func.func @main(%x: tensor<16x256xbf16>, %w: tensor<256x24xbf16>) -> tensor<16x24xf32> {
  %zero = arith.constant 0.0 : f32
  %accumulator = tensor.empty() : tensor<16x24xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%accumulator : tensor<16x24xf32>) -> tensor<16x24xf32>
  %product = linalg.matmul ins(%x, %w : tensor<16x256xbf16>, tensor<256x24xbf16>) outs(%zeros : tensor<16x24xf32>) -> tensor<16x24xf32>
  return %product : tensor<16x24xf32>
}
