func.func @matmul(%a: tensor<6x?xf32>, %b: tensor<?x4xf32>, %c: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<6x?xf32>, tensor<?x4xf32>) outs(%c : tensor<6x4xf32>) -> tensor<6x4xf32>
  return %r : tensor<6x4xf32>
}
func.func @mixed_batch(%a: tensor<2x3x4xi8>, %b: tensor<2x4x2xi8>, %z: i32) -> tensor<2x3x2xi32> {
  %e = tensor.empty() : tensor<2x3x2xi32>
  %c = linalg.fill ins(%z : i32) outs(%e : tensor<2x3x2xi32>) -> tensor<2x3x2xi32>
  %r = linalg.batch_matmul ins(%a, %b : tensor<2x3x4xi8>, tensor<2x4x2xi8>) outs(%c : tensor<2x3x2xi32>) -> tensor<2x3x2xi32>
  return %r : tensor<2x3x2xi32>
}
func.func @dot(%a: tensor<8xf16>, %c: tensor<f16>) -> tensor<f16> {
  %r = linalg.dot ins(%a, %a : tensor<8xf16>, tensor<8xf16>) outs(%c : tensor<f16>) -> tensor<f16>
  return %r : tensor<f16>
}
func.func @convolution(%i: tensor<1x7x8x2xf32>, %w: tensor<2x3x2x3xf32>, %o: tensor<1x3x4x3xf32>) -> tensor<1x3x4x3xf32> {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%i, %w : tensor<1x7x8x2xf32>, tensor<2x3x2x3xf32>) outs(%o : tensor<1x3x4x3xf32>) -> tensor<1x3x4x3xf32>
  return %r : tensor<1x3x4x3xf32>
}
func.func @depthwise(%i: tensor<1x6x2xi32>, %w: tensor<3x2xi32>, %o: tensor<1x4x2xi32>) -> tensor<1x4x2xi32> {
  %r = linalg.depthwise_conv_1d_nwc_wc {strides = dense<1> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
    ins(%i, %w : tensor<1x6x2xi32>, tensor<3x2xi32>) outs(%o : tensor<1x4x2xi32>) -> tensor<1x4x2xi32>
  return %r : tensor<1x4x2xi32>
}
func.func @pooling(%i: tensor<1x6x6x2xi8>, %o: tensor<1x2x2x2xi8>) -> tensor<1x2x2x2xi8> {
  %w = tensor.empty() : tensor<3x3xi8>
  %r = linalg.pooling_nhwc_max_unsigned {strides = dense<3> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%i, %w : tensor<1x6x6x2xi8>, tensor<3x3xi8>) outs(%o : tensor<1x2x2x2xi8>) -> tensor<1x2x2x2xi8>
  return %r : tensor<1x2x2x2xi8>
}
func.func @rearrange(%a: tensor<2x4xf32>, %o: tensor<3xf32>) -> (tensor<3x4x2xf32>, tensor<3xf32>) {
  %e = tensor.empty() : tensor<2x3x4xf32>
  %f = tensor.empty() : tensor<3x4x2xf32>
  %b = linalg.broadcast ins(%a : tensor<2x4xf32>) outs(%e : tensor<2x3x4xf32>) dimensions = [1]
  %t = linalg.transpose ins(%b : tensor<2x3x4xf32>) outs(%f : tensor<3x4x2xf32>) permutation = [1, 2, 0]
  %m = linalg.map { arith.mulf } ins(%t, %t : tensor<3x4x2xf32>, tensor<3x4x2xf32>) outs(%f : tensor<3x4x2xf32>)
  %c = linalg.copy ins(%m : tensor<3x4x2xf32>) outs(%f : tensor<3x4x2xf32>) -> tensor<3x4x2xf32>
  %r = linalg.reduce { arith.addf } ins(%c : tensor<3x4x2xf32>) outs(%o : tensor<3xf32>) dimensions = [1, 2]
  return %t, %r : tensor<3x4x2xf32>, tensor<3xf32>
}
func.func @argmax(%a: tensor<4x6xf32>, %m: tensor<4xf32>, %at: tensor<4xi32>) -> (tensor<4xf32>, tensor<4xi32>) {
  %r:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
    ins(%a : tensor<4x6xf32>) outs(%m, %at : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%x: f32, %best: f32, %where: i32):
    %j = linalg.index 1 : index
    %k = arith.index_cast %j : index to i32
    %more = arith.cmpf ogt, %x, %best : f32
    %v = arith.select %more, %x, %best : f32
    %w = arith.select %more, %k, %where : i32
    linalg.yield %v, %w : f32, i32
  } -> (tensor<4xf32>, tensor<4xi32>)
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xi32>
}
func.func @lookup(%table: tensor<4x6xi32>, %keys: tensor<3xi32>) -> tensor<3x6xi32> {
  %c3 = arith.constant 3 : i32
  %e = tensor.empty() : tensor<3x6xi32>
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
    ins(%keys : tensor<3xi32>) outs(%e : tensor<3x6xi32>) {
  ^bb0(%key: i32, %o: i32):
    %low = arith.andi %key, %c3 : i32
    %i = arith.index_cast %low : i32 to index
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%i, %j] : tensor<4x6xi32>
    linalg.yield %v : i32
  } -> tensor<3x6xi32>
  return %r : tensor<3x6xi32>
}
