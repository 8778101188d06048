// A pointwise convolution that returns its result. Bufferization decides where that lives.
func.func @conv(%image: tensor<1x4x5x2xf32>, %filter: tensor<1x1x2x7xf32>) -> tensor<1x4x5x7xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<1x4x5x7xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x4x5x7xf32>) -> tensor<1x4x5x7xf32>
  %out = linalg.conv_2d_nhwc_hwcf ins(%image, %filter : tensor<1x4x5x2xf32>, tensor<1x1x2x7xf32>) outs(%zeros : tensor<1x4x5x7xf32>) -> tensor<1x4x5x7xf32>
  return %out : tensor<1x4x5x7xf32>
}
