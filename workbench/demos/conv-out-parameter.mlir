// A pointwise convolution into a buffer of the caller's. Like every linalg reduction, it adds to what is there.
func.func @conv(%image: memref<1x4x5x2xf32>, %filter: memref<1x1x2x7xf32>, %out: memref<1x4x5x7xf32>) {
  linalg.conv_2d_nhwc_hwcf ins(%image, %filter : memref<1x4x5x2xf32>, memref<1x1x2x7xf32>) outs(%out : memref<1x4x5x7xf32>)
  return
}
