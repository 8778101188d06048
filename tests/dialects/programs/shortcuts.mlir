// Each op has a shortcut in NumPy.
func.func @moves(%x: tensor<3x4xf32>, %i: tensor<i32>) -> (tensor<4x2x3xf32>, tensor<2x2xf32>, tensor<3x4xf32>, tensor<6x4xf32>, tensor<i32>) {
  %0 = stablehlo.broadcast_in_dim %x, dims = [2, 0] : (tensor<3x4xf32>) -> tensor<4x2x3xf32>
  %1 = stablehlo.transpose %x, dims = [1, 0] : (tensor<3x4xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.slice %1 [1:4:2, 0:2] : (tensor<4x3xf32>) -> tensor<2x2xf32>
  %3 = stablehlo.dynamic_slice %x, %i, %i, sizes = [2, 2] : (tensor<3x4xf32>, tensor<i32>, tensor<i32>) -> tensor<2x2xf32>
  %4 = stablehlo.subtract %2, %3 : tensor<2x2xf32>
  %5 = stablehlo.dynamic_update_slice %x, %4, %i, %i : (tensor<3x4xf32>, tensor<2x2xf32>, tensor<i32>, tensor<i32>) -> tensor<3x4xf32>
  %6 = stablehlo.reshape %1 : (tensor<4x3xf32>) -> tensor<3x4xf32>
  %7 = stablehlo.concatenate %x, %6, dim = 0 : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<6x4xf32>
  %8 = stablehlo.get_dimension_size %x, dim = 1 : (tensor<3x4xf32>) -> tensor<i32>
  return %0, %4, %5, %7, %8 : tensor<4x2x3xf32>, tensor<2x2xf32>, tensor<3x4xf32>, tensor<6x4xf32>, tensor<i32>
}
func.func @integers(%x: tensor<8xui8>, %y: tensor<8xui8>) -> (tensor<8xui8>, tensor<8xi1>) {
  %0 = stablehlo.multiply %x, %y : tensor<8xui8>
  %1 = stablehlo.negate %0 : tensor<8xui8>
  %2 = stablehlo.xor %1, %y : tensor<8xui8>
  %3 = stablehlo.compare LT, %2, %x : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xi1>
  %4 = stablehlo.not %3 : tensor<8xi1>
  %5 = stablehlo.select %3, %0, %2 : tensor<8xi1>, tensor<8xui8>
  return %5, %4 : tensor<8xui8>, tensor<8xi1>
}
func.func @floats(%x: tensor<2x6xf32>, %y: tensor<6xf32>) -> (tensor<2x6xf32>, tensor<2x6xbf16>) {
  %0 = chlo.broadcast_multiply %x, %y : (tensor<2x6xf32>, tensor<6xf32>) -> tensor<2x6xf32>
  %1 = stablehlo.logistic %0 : tensor<2x6xf32>
  %2 = stablehlo.rsqrt %1 : tensor<2x6xf32>
  %3 = stablehlo.tanh %x : tensor<2x6xf32>
  %4 = stablehlo.power %2, %3 : tensor<2x6xf32>
  %5 = stablehlo.maximum %4, %x : tensor<2x6xf32>
  %6 = stablehlo.convert %0 : (tensor<2x6xf32>) -> tensor<2x6xbf16>
  return %5, %6 : tensor<2x6xf32>, tensor<2x6xbf16>
}
func.func @products(%x: tensor<3x2x4xf32>, %y: tensor<4x5x2xf32>, %start: tensor<f32>) -> (tensor<2x3x5xf32>, tensor<3xf32>) {
  %0 = stablehlo.dot_general %x, %y, batching_dims = [1] x [2], contracting_dims = [2] x [0] : (tensor<3x2x4xf32>, tensor<4x5x2xf32>) -> tensor<2x3x5xf32>
  %1 = stablehlo.reduce(%0 init: %start) applies stablehlo.add across dimensions = [0, 2] : (tensor<2x3x5xf32>, tensor<f32>) -> tensor<3xf32>
  return %0, %1 : tensor<2x3x5xf32>, tensor<3xf32>
}
func.func @windows(%x: tensor<2x6x5x4xf32>, %k: tensor<6x2x2x3xf32>) -> (tensor<2x6x3x4xf32>, tensor<2x3x4x4xf32>) {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, 1, f]x[o, i, 0, 1]->[b, f, 0, 1],
    window = {stride = [2, 1], pad = [[1, 0], [0, 1]], rhs_dilate = [2, 1]}
    {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<2x6x5x4xf32>, tensor<6x2x2x3xf32>) -> tensor<2x6x3x4xf32>
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %1 = "stablehlo.reduce_window"(%x, %low) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %2 = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %2 : tensor<f32>
  }) {window_dimensions = array<i64: 1, 3, 2, 1>, window_strides = array<i64: 1, 2, 1, 1>, padding = dense<[[0, 0], [1, 1], [0, 0], [0, 0]]> : tensor<4x2xi64>} : (tensor<2x6x5x4xf32>, tensor<f32>) -> tensor<2x3x4x4xf32>
  return %0, %1 : tensor<2x6x3x4xf32>, tensor<2x3x4x4xf32>
}
