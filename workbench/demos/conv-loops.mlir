// A pointwise convolution as a loop nest. It returns the very buffer that it was given, so a caller who
// frees both its own buffer and the result frees one block twice.
func.func @conv(%image: memref<1x4x5x2xf32>, %filter: memref<1x1x2x7xf32>, %out: memref<1x4x5x7xf32>) -> memref<1x4x5x7xf32> {
  %zero = arith.constant 0.0 : f32
  affine.for %h = 0 to 4 {
    affine.for %w = 0 to 5 {
      affine.for %f = 0 to 7 {
        %total = affine.for %c = 0 to 2 iter_args(%sum = %zero) -> f32 {
          %pixel = affine.load %image[0, %h, %w, %c] : memref<1x4x5x2xf32>
          %weight = affine.load %filter[0, 0, %c, %f] : memref<1x1x2x7xf32>
          %product = arith.mulf %pixel, %weight : f32
          %next = arith.addf %sum, %product : f32
          affine.yield %next : f32
        }
        affine.store %total, %out[0, %h, %w, %f] : memref<1x4x5x7xf32>
      }
    }
  }
  return %out : memref<1x4x5x7xf32>
}
