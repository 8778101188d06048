func.func @transfers(%m: memref<4x5x6xf32>, %o: memref<4x5x6xf32>, %mask: vector<3x4xi1>, %n: index, %pad: f32) -> (vector<4x2x3xf32>, vector<4x3xf32>) {
  %c1 = arith.constant 1 : index
  %a = vector.transfer_read %m[%c1, %n, %n], %pad {permutation_map = affine_map<(i, j, k) -> (k, 0, i)>, in_bounds = [false, true, true]} : memref<4x5x6xf32>, vector<4x2x3xf32>
  %b = vector.transfer_read %m[%c1, %n, %c1], %pad, %mask {permutation_map = affine_map<(i, j, k) -> (k, j)>} : memref<4x5x6xf32>, vector<4x3xf32>
  vector.transfer_write %b, %o[%c1, %c1, %n], %mask {permutation_map = affine_map<(i, j, k) -> (k, j)>} : vector<4x3xf32>, memref<4x5x6xf32>
  return %a, %b : vector<4x2x3xf32>, vector<4x3xf32>
}
func.func @tensor_transfers(%t: tensor<?x4xi32>, %n: index, %pad: i32) -> (tensor<?x4xi32>, vector<2x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %mask = vector.create_mask %c1, %n : vector<2x4xi1>
  %v = vector.mask %mask { vector.transfer_read %t[%c1, %c0], %pad {in_bounds = [true, true]} : tensor<?x4xi32>, vector<2x4xi32> } : vector<2x4xi1> -> vector<2x4xi32>
  %r = vector.transfer_write %v, %t[%n, %c1] : vector<2x4xi32>, tensor<?x4xi32>
  return %r, %v : tensor<?x4xi32>, vector<2x4xi32>
}
func.func @masked_memory(%m: memref<3x8xi32>, %mask: vector<4xi1>, %other: vector<4xi32>, %n: index) -> (vector<4xi32>, vector<4xi32>, vector<4xi32>, vector<4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %at = arith.constant dense<[4, 0, 3, 1]> : vector<4xi32>
  %a = vector.maskedload %m[%c1, %n], %mask, %other : memref<3x8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  %b = vector.expandload %m[%c0, %n], %mask, %other : memref<3x8xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  %c = vector.gather %m[%c2, %c1][%at], %mask, %other : memref<3x8xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  %d = vector.load %m[%c1, %c2] : memref<3x8xi32>, vector<4xi32>
  vector.maskedstore %m[%c0, %c0], %mask, %c : memref<3x8xi32>, vector<4xi1>, vector<4xi32>
  vector.compressstore %m[%c1, %c0], %mask, %b : memref<3x8xi32>, vector<4xi1>, vector<4xi32>
  vector.scatter %m[%c2, %c0][%at], %mask, %a : memref<3x8xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32>
  vector.store %other, %m[%c0, %n] : memref<3x8xi32>, vector<4xi32>
  return %a, %b, %c, %d : vector<4xi32>, vector<4xi32>, vector<4xi32>, vector<4xi32>
}
func.func @contractions(%a: vector<4x2xf32>, %b: vector<4x3xf32>, %c: vector<3x2xf32>, %p: vector<4xi8>, %x: i32) -> (vector<3x2xf32>, i32) {
  %r = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (j, i)>], iterator_types = ["parallel", "parallel", "reduction"]}
    %a, %b, %c : vector<4x2xf32>, vector<4x3xf32> into vector<3x2xf32>
  %q = arith.extsi %p : vector<4xi8> to vector<4xi32>
  %d = vector.contract {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]}
    %q, %q, %x : vector<4xi32>, vector<4xi32> into i32
  return %r, %d : vector<3x2xf32>, i32
}
func.func @reductions(%a: vector<2x3x4xi32>, %s: vector<3xi32>, %f: vector<5xf32>, %mask: vector<5xi1>, %x: f32) -> (vector<3xi32>, vector<3xi32>, f32, f32, i32) {
  %sum = vector.multi_reduction <add>, %a, %s [0, 2] : vector<2x3x4xi32> to vector<3xi32>
  %low = vector.multi_reduction <minui>, %a, %s [0, 2] : vector<2x3x4xi32> to vector<3xi32>
  %product = vector.reduction <mul>, %f, %x : vector<5xf32> into f32
  %most = vector.mask %mask { vector.reduction <add>, %f : vector<5xf32> into f32 } : vector<5xi1> -> f32
  %bits = vector.reduction <xor>, %s : vector<3xi32> into i32
  return %sum, %low, %product, %most, %bits : vector<3xi32>, vector<3xi32>, f32, f32, i32
}
func.func @products(%a: vector<2xf32>, %b: vector<3xf32>, %c: vector<2x3xf32>, %x: f32) -> (vector<2x3xf32>, vector<3xf32>, vector<2x3xf32>) {
  %o = vector.outerproduct %a, %b, %c : vector<2xf32>, vector<3xf32>
  %p = vector.outerproduct %b, %x : vector<3xf32>, f32
  %f = vector.fma %c, %o, %c : vector<2x3xf32>
  return %o, %p, %f : vector<2x3xf32>, vector<3xf32>, vector<2x3xf32>
}
func.func @rearrange(%a: vector<2x4xi32>, %b: vector<4xi32>, %n: index) -> (vector<4x2x3xi32>, vector<2x4xi32>, vector<5xi32>, vector<8xi32>, vector<2xi32>, vector<16xi8>, vector<2xi64>, vector<4xindex>) {
  %wide = vector.broadcast %a : vector<2x4xi32> to vector<3x2x4xi32>
  %t = vector.transpose %wide, [2, 1, 0] : vector<3x2x4xi32> to vector<4x2x3xi32>
  %e = vector.extract %a[1, %n] : i32 from vector<2x4xi32>
  %c = vector.insert %e, %b[0] : i32 into vector<4xi32>
  %part = vector.extract_strided_slice %c {offsets = [0], sizes = [3], strides = [1]} : vector<4xi32> to vector<3xi32>
  %i = vector.insert_strided_slice %part, %a {offsets = [1, 1], strides = [1]} : vector<3xi32> into vector<2x4xi32>
  %s = vector.shuffle %b, %part [6, 0, 3, 3, 4] : vector<4xi32>, vector<3xi32>
  %z = vector.interleave %b, %c : vector<4xi32> -> vector<8xi32>
  %even, %odd = vector.deinterleave %b : vector<4xi32> -> vector<2xi32>
  %bytes = vector.bitcast %b : vector<4xi32> to vector<16xi8>
  %longs = vector.bitcast %b : vector<4xi32> to vector<2xi64>
  %step = vector.step : vector<4xindex>
  %mask = vector.constant_mask [1, 3] : vector<2x4xi1>
  %pick = arith.select %mask, %a, %i : vector<2x4xi1>, vector<2x4xi32>
  return %t, %pick, %s, %z, %odd, %bytes, %longs, %step : vector<4x2x3xi32>, vector<2x4xi32>, vector<5xi32>, vector<8xi32>, vector<2xi32>, vector<16xi8>, vector<2xi64>, vector<4xindex>
}
