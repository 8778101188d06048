func.func @slices(%t: tensor<6x1x8xi32>, %n: index) -> (tensor<?x2xi32>, tensor<6x1x8xi32>) {
  %s = tensor.extract_slice %t[1, 0, %n] [%n, 1, 2] [2, 1, 3] : tensor<6x1x8xi32> to tensor<?x2xi32>
  %r = tensor.insert_slice %s into %t[0, 0, 1] [%n, 1, 2] [1, 1, 4] : tensor<?x2xi32> into tensor<6x1x8xi32>
  return %s, %r : tensor<?x2xi32>, tensor<6x1x8xi32>
}
func.func @pads(%t: tensor<2x?xi32>, %n: index, %x: i32) -> (tensor<?x?xi32>, tensor<4x?xi32>) {
  %a = tensor.pad %t low[%n, 0] high[1, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : i32
  } : tensor<2x?xi32> to tensor<?x?xi32>
  %b = tensor.pad %t low[1, %n] high[1, 0] {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j) -> (i * 10 + j mod 4)>(%i, %j)
    %v = arith.index_cast %k : index to i32
    tensor.yield %v : i32
  } : tensor<2x?xi32> to tensor<4x?xi32>
  return %a, %b : tensor<?x?xi32>, tensor<4x?xi32>
}
func.func @generate(%t: tensor<5xf32>, %n: index) -> tensor<?x2xf32> {
  %r = tensor.generate %n {
  ^bb0(%i: index, %j: index):
    %low = arith.cmpi ult, %j, %i : index
    %v = scf.if %low -> f32 {
      %k = arith.addi %i, %j : index
      %e = tensor.extract %t[%k] : tensor<5xf32>
      scf.yield %e : f32
    } else {
      %e = arith.constant 0.5 : f32
      scf.yield %e : f32
    }
    tensor.yield %v : f32
  } : tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}
func.func @reshapes(%t: tensor<2x3x?xf32>, %n: index, %x: f32) -> (tensor<?x?xf32>, tensor<?xf32>) {
  %c2 = arith.constant 2 : index
  %c10 = arith.constant 10 : index
  %flat = tensor.collapse_shape %t [[0], [1, 2]] : tensor<2x3x?xf32> into tensor<2x?xf32>
  %d = tensor.dim %t, %c2 : tensor<2x3x?xf32>
  %e = tensor.expand_shape %flat [[0], [1, 2]] output_shape [2, %d, 3] : tensor<2x?xf32> into tensor<2x?x3xf32>
  %shape = tensor.from_elements %n, %c10 : tensor<2xindex>
  %r = tensor.reshape %e(%shape) : (tensor<2x?x3xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %i = tensor.insert %x into %r[%c2, %n] : tensor<?x?xf32>
  %all = tensor.collapse_shape %t [[0, 1, 2]] : tensor<2x3x?xf32> into tensor<?xf32>
  %s = tensor.splat %x : tensor<2xf32>
  %c = tensor.insert_slice %s into %all[%n] [2] [1] : tensor<2xf32> into tensor<?xf32>
  return %i, %c : tensor<?x?xf32>, tensor<?xf32>
}
func.func @forall(%t: tensor<4x6xi32>, %o: tensor<4x6xi32>) -> tensor<4x6xi32> {
  %r = scf.forall (%i, %j) = (0, 0) to (4, 6) step (1, 3) shared_outs(%s = %o) -> tensor<4x6xi32> {
    %k = affine.apply affine_map<(j) -> (3 - j)>(%j)
    %part = tensor.extract_slice %t[%i, %k] [1, 2] [1, 1] : tensor<4x6xi32> to tensor<2xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %s[%i, %j] [1, 2] [1, 1] : tensor<2xi32> into tensor<4x6xi32>
    }
  }
  return %r : tensor<4x6xi32>
}
func.func @complex(%a: f32, %b: f32) -> (f32, f32, i1) {
  %z = complex.create %a, %b : complex<f32>
  %k = complex.constant [1.5 : f32, -2.0 : f32] : complex<f32>
  %p = complex.mul %z, %k : complex<f32>
  %c = complex.conj %p : complex<f32>
  %s = complex.sub %c, %z : complex<f32>
  %re = complex.re %s : complex<f32>
  %im = complex.im %s : complex<f32>
  %same = complex.eq %s, %z : complex<f32>
  return %re, %im, %same : f32, f32, i1
}
