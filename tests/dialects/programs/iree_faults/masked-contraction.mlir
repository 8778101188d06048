// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-codegen-materialize-vector-masking))' %s
// A lane that is masked off is computed all the same.
func.func @f(%in: memref<2x2xf32>, %out: memref<2xf32>) {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %matrix = vector.transfer_read %in[%c0, %c0], %zero : memref<2x2xf32>, vector<2x2xf32>
  %x = vector.load %out[%c0] : memref<2xf32>, vector<2xf32>
  %mask = vector.constant_mask [1, 2] : vector<2x2xi1>
  %y = vector.mask %mask {
    vector.contract {
      indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>],
      iterator_types = ["parallel", "reduction"]
    } %matrix, %x, %x : vector<2x2xf32>, vector<2xf32> into vector<2xf32>
  } : vector<2x2xi1> -> vector<2xf32>
  vector.store %y, %out[%c0] : memref<2xf32>, vector<2xf32>
  return
}
