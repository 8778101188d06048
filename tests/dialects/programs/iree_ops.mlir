// One result for each op of iree_linalg_ext, with a dynamic size, narrow types and a global among them.
util.global private mutable @calls = 5 : i32
func.func @main(%x: tensor<?xf32>, %q: tensor<1x3x4xf32>, %row: tensor<6xi32>, %nibbles: tensor<4xi8>)
    -> (tensor<?xf32>, tensor<1x3x4xf32>, tensor<6xi32>, tensor<6xi32>, tensor<2xi32>, tensor<2xi32>, tensor<6xi32>, tensor<i32>, tensor<8xi32>, i32) {
  %doubled = arith.addf %x, %x : tensor<?xf32>

  %scale = arith.constant 0.5 : f32
  %blank = tensor.empty() : tensor<1x3x4xf32>
  %attended = iree_linalg_ext.attention <indexing_maps = [affine_map<(b, m, k, j, n) -> (b, m, k)>, affine_map<(b, m, k, j, n) -> (b, j, k)>, affine_map<(b, m, k, j, n) -> (b, j, n)>, affine_map<(b, m, k, j, n) -> ()>, affine_map<(b, m, k, j, n) -> (b, m, n)>]>
      ins(%q, %q, %q, %scale : tensor<1x3x4xf32>, tensor<1x3x4xf32>, tensor<1x3x4xf32>, f32) outs(%blank : tensor<1x3x4xf32>) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> tensor<1x3x4xf32>

  %six = tensor.empty() : tensor<6xi32>
  %sorted = iree_linalg_ext.sort dimension(0) ins(%row : tensor<6xi32>) outs(%six : tensor<6xi32>) {
  ^bb0(%a: i32, %b: i32):
    %less = arith.cmpi slt, %a, %b : i32
    iree_linalg_ext.yield %less : i1
  } -> tensor<6xi32>

  %zero = arith.constant dense<0> : tensor<i32>
  %sums:2 = iree_linalg_ext.scan dimension(0) inclusive(true) ins(%row : tensor<6xi32>) outs(%six, %zero : tensor<6xi32>, tensor<i32>) {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    iree_linalg_ext.yield %sum : i32
  } -> tensor<6xi32>, tensor<i32>

  %low = arith.constant dense<-1000> : tensor<2xi32>
  %none = arith.constant dense<0> : tensor<2xi32>
  %top:2 = iree_linalg_ext.topk dimension(0) ins(%row : tensor<6xi32>) outs(%low, %none : tensor<2xi32>, tensor<2xi32>) {
  ^bb0(%a: i32, %b: i32):
    %more = arith.cmpi sgt, %a, %b : i32
    iree_linalg_ext.yield %more : i1
  } -> tensor<2xi32>, tensor<2xi32>

  %two = tensor.empty() : tensor<2xi32>
  %gathered = iree_linalg_ext.gather dimension_map = [0] ins(%sorted, %top#1 : tensor<6xi32>, tensor<2xi32>) outs(%two : tensor<2xi32>) -> tensor<2xi32>
  %scattered = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true) ins(%gathered, %top#1 : tensor<2xi32>, tensor<2xi32>) outs(%row : tensor<6xi32>) {
  ^bb0(%new: i32, %old: i32):
    %difference = arith.subi %new, %old : i32
    iree_linalg_ext.yield %difference : i32
  } -> tensor<6xi32>

  %least = arith.constant dense<-1000> : tensor<i32>
  %best:2 = iree_linalg_ext.arg_compare dimension(0) ins(%row : tensor<6xi32>) outs(%least, %zero : tensor<i32>, tensor<i32>) {
  ^bb0(%a: i32, %b: i32):
    %more = arith.cmpi sgt, %a, %b : i32
    iree_linalg_ext.yield %more : i1
  } -> tensor<i32>, tensor<i32>

  %halves = flow.tensor.bitcast %nibbles : tensor<4xi8> -> tensor<8xi4>
  %wide = arith.extsi %halves : tensor<8xi4> to tensor<8xi32>

  %before = util.global.load @calls : i32
  %after = arith.addi %before, %before : i32
  util.global.store %after, @calls : i32
  return %doubled, %attended, %sorted, %sums#0, %top#0, %gathered, %scattered, %best#1, %wide, %after
      : tensor<?xf32>, tensor<1x3x4xf32>, tensor<6xi32>, tensor<6xi32>, tensor<2xi32>, tensor<2xi32>, tensor<6xi32>, tensor<i32>, tensor<8xi32>, i32
}
