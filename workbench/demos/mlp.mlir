// A two-layer perceptron on a batch of 128: relu(x w1 + b1) w2 + b2.
#each = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
func.func @main(%x: tensor<128x240xf32>, %w1: tensor<240x400xf32>, %b1: tensor<400xf32>, %w2: tensor<400x80xf32>, %b2: tensor<80xf32>) -> tensor<128x80xf32> {
  %zero = arith.constant 0.0 : f32
  %empty1 = tensor.empty() : tensor<128x400xf32>
  %zeros1 = linalg.fill ins(%zero : f32) outs(%empty1 : tensor<128x400xf32>) -> tensor<128x400xf32>
  %product1 = linalg.matmul ins(%x, %w1 : tensor<128x240xf32>, tensor<240x400xf32>) outs(%zeros1 : tensor<128x400xf32>) -> tensor<128x400xf32>
  %y1 = linalg.generic {indexing_maps = [#column, #each], iterator_types = ["parallel", "parallel"]} ins(%b1 : tensor<400xf32>) outs(%product1 : tensor<128x400xf32>) {
  ^bb0(%bias: f32, %value: f32):
    %sum = arith.addf %value, %bias : f32
    %positive = arith.maximumf %sum, %zero : f32
    linalg.yield %positive : f32
  } -> tensor<128x400xf32>
  %empty2 = tensor.empty() : tensor<128x80xf32>
  %zeros2 = linalg.fill ins(%zero : f32) outs(%empty2 : tensor<128x80xf32>) -> tensor<128x80xf32>
  %product2 = linalg.matmul ins(%y1, %w2 : tensor<128x400xf32>, tensor<400x80xf32>) outs(%zeros2 : tensor<128x80xf32>) -> tensor<128x80xf32>
  %y2 = linalg.generic {indexing_maps = [#column, #each], iterator_types = ["parallel", "parallel"]} ins(%b2 : tensor<80xf32>) outs(%product2 : tensor<128x80xf32>) {
  ^bb0(%bias: f32, %value: f32):
    %sum = arith.addf %value, %bias : f32
    linalg.yield %sum : f32
  } -> tensor<128x80xf32>
  return %y2 : tensor<128x80xf32>
}
