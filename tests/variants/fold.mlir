// @fold transposes and scales the weights once. @entry uses them, and counts its calls in a global.
memref.global "private" @calls : memref<f32> = dense<0.0>

func.func @fold(%w: tensor<6x8xf32>) -> tensor<8x6xf32> {
  %half = arith.constant 0.5 : f32
  %empty = tensor.empty() : tensor<8x6xf32>
  %packed = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]} ins(%w : tensor<6x8xf32>) outs(%empty : tensor<8x6xf32>) {
  ^bb0(%in: f32, %unused: f32):
    %scaled = arith.mulf %in, %half : f32
    linalg.yield %scaled : f32
  } -> tensor<8x6xf32>
  return %packed : tensor<8x6xf32>
}

func.func @entry(%x: tensor<4x8xf32>, %packed: tensor<8x6xf32>) -> tensor<4x6xf32> {
  %one = arith.constant 1.0 : f32
  %counter = memref.get_global @calls : memref<f32>
  %count = memref.load %counter[] : memref<f32>
  %next = arith.addf %count, %one : f32
  memref.store %next, %counter[] : memref<f32>
  %empty = tensor.empty() : tensor<4x6xf32>
  %start = linalg.fill ins(%count : f32) outs(%empty : tensor<4x6xf32>) -> tensor<4x6xf32>
  %y = linalg.matmul ins(%x, %packed : tensor<4x8xf32>, tensor<8x6xf32>) outs(%start : tensor<4x6xf32>) -> tensor<4x6xf32>
  return %y : tensor<4x6xf32>
}
