memref.global "private" constant @table : memref<2x2xi32> = dense<[[1, 2], [3, 4]]>
memref.global "private" @counter : memref<i32> = dense<7>
func.func private @bump() -> i32 {
  %g = memref.get_global @counter : memref<i32>
  %v = memref.load %g[] : memref<i32>
  %w = arith.addi %v, %v : i32
  memref.store %w, %g[] : memref<i32>
  return %w : i32
}
func.func @globals(%o: memref<2x2xi32>) -> i32 {
  %t = memref.get_global @table : memref<2x2xi32>
  %u = memref.transpose %t (i, j) -> (j, i) : memref<2x2xi32> to memref<2x2xi32, strided<[1, 2]>>
  memref.copy %u, %o : memref<2x2xi32, strided<[1, 2]>> to memref<2x2xi32>
  %a = func.call @bump() : () -> i32
  %b = func.call @bump() : () -> i32
  return %b : i32
}
func.func @views(%m: memref<4x1x6xi32>, %n: index, %x: i32) -> (index, index, i32) {
  %c1 = arith.constant 1 : index
  %s = memref.subview %m[1, 0, %n] [2, 1, 2] [2, 1, 2] : memref<4x1x6xi32> to memref<2x2xi32, strided<[12, 2], offset: ?>>
  linalg.fill ins(%x : i32) outs(%s : memref<2x2xi32, strided<[12, 2], offset: ?>>)
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %s : memref<2x2xi32, strided<[12, 2], offset: ?>> -> memref<i32>, index, index, index, index, index
  %flat = memref.collapse_shape %m [[0, 1, 2]] : memref<4x1x6xi32> into memref<24xi32>
  %e = memref.expand_shape %flat [[0, 1]] output_shape [3, 8] : memref<24xi32> into memref<3x8xi32>
  %v = memref.load %e[%c1, %n] : memref<3x8xi32>
  %r = memref.reinterpret_cast %base to offset: [%n], sizes: [2], strides: [5] : memref<i32> to memref<2xi32, strided<[5], offset: ?>>
  memref.store %v, %r[%c1] : memref<2xi32, strided<[5], offset: ?>>
  return %offset, %strides#0, %v : index, index, i32
}
func.func @bytes(%x: memref<3xf32>, %o: memref<3xi32>) {
  %c4 = arith.constant 4 : index
  %raw = memref.alloca() {alignment = 16} : memref<16xi8>
  %f = memref.view %raw[%c4][] : memref<16xi8> to memref<3xf32>
  %i = memref.view %raw[%c4][] : memref<16xi8> to memref<3xi32>
  memref.copy %x, %f : memref<3xf32> to memref<3xf32>
  memref.copy %i, %o : memref<3xi32> to memref<3xi32>
  return
}
func.func @grow(%x: memref<2xi32>, %n: index) -> memref<?xi32> {
  %c2 = arith.constant 2 : index
  %k = arith.constant 9 : i32
  %a = memref.alloc() : memref<2xi32>
  memref.copy %x, %a : memref<2xi32> to memref<2xi32>
  %b = memref.realloc %a(%n) : memref<2xi32> to memref<?xi32>
  memref.store %k, %b[%c2] : memref<?xi32>
  return %b : memref<?xi32>
}
func.func @running_sum_in_place(%m: memref<6xi32>) {
  %a = memref.subview %m[0] [5] [1] : memref<6xi32> to memref<5xi32, strided<[1]>>
  %b = memref.subview %m[1] [5] [1] : memref<6xi32> to memref<5xi32, strided<[1], offset: 1>>
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["reduction"]}
    ins(%a : memref<5xi32, strided<[1]>>) outs(%b : memref<5xi32, strided<[1], offset: 1>>) {
  ^bb0(%x: i32, %y: i32):
    %s = arith.addi %x, %y : i32
    linalg.yield %s : i32
  }
  return
}
func.func @odd_maps(%a: memref<2x3xi32>, %w: memref<6xi32>, %k: memref<2xi32>, %o: memref<7xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i floordiv 3, i mod 3)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i + j)>], iterator_types = ["reduction", "reduction"]}
    ins(%a, %w, %k : memref<2x3xi32>, memref<6xi32>, memref<2xi32>) outs(%o : memref<7xi32>) {
  ^bb0(%x: i32, %y: i32, %z: i32, %acc: i32):
    %p = arith.muli %acc, %z : i32
    %s = arith.addi %p, %x : i32
    linalg.yield %s : i32
  }
  return
}
func.func @atomics(%m: memref<4xi32>, %o: memref<3xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %v = memref.load %m[%i] : memref<4xi32>
    %a = memref.atomic_rmw maxu %v, %o[%c0] : (i32, memref<3xi32>) -> i32
    %b = memref.atomic_rmw ori %v, %o[%c1] : (i32, memref<3xi32>) -> i32
    %c = memref.generic_atomic_rmw %o[%c2] : memref<3xi32> {
    ^bb0(%old: i32):
      %new = arith.subi %old, %v : i32
      memref.atomic_yield %new : i32
    }
    scf.reduce
  }
  return
}
func.func @affine_nest(%a: memref<6x8xf32>, %b: memref<6x8xf32>, %n: index) -> (f32, f32) {
  affine.for %i = 0 to 6 {
    affine.for %j = max affine_map<(i) -> (1, i - 2)>(%i) to min affine_map<(i)[n] -> (8, i + n)>(%i)[%n] step 2 {
      affine.if affine_set<(i, j) : (i - j >= 0, (i + j) mod 3 == 0)>(%i, %j) {
        %v = affine.load %a[(%i * 5) mod 6, %j ceildiv 2] : memref<6x8xf32>
        affine.store %v, %b[%i, %j] : memref<6x8xf32>
      } else {
        %v = affine.vector_load %a[%i, %j floordiv 2] : memref<6x8xf32>, vector<2xf32>
        affine.vector_store %v, %b[%i, %j - 1] : memref<6x8xf32>, vector<2xf32>
      }
    }
  }
  %r:2 = affine.parallel (%i, %j) = (0, 1) to (6, min(8, symbol(%n) * 2)) step (1, 2) reduce ("addf", "mulf") -> (f32, f32) {
    %v = affine.load %b[%i, %j] : memref<6x8xf32>
    affine.yield %v, %v : f32, f32
  }
  return %r#0, %r#1 : f32, f32
}
func.func @stencil(%a: memref<8x8xi32>, %b: memref<8x8xi32>, %c: memref<8xi32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 1 to 8 {
      %l = affine.load %a[%i, %j - 1] : memref<8x8xi32>
      %r = affine.load %a[%i, %j] : memref<8x8xi32>
      %s = arith.muli %l, %r : i32
      affine.store %s, %b[%i, %j] : memref<8x8xi32>
    }
  }
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %v = affine.load %b[%i, %j] : memref<8x8xi32>
      %t = affine.load %c[%i] : memref<8xi32>
      %s = arith.addi %t, %v : i32
      affine.store %s, %c[%i] : memref<8xi32>
    }
  }
  return
}
func.func @control(%m: memref<5xi32>, %n: index, %x: i32) -> (i32, i32, index, index) {
  %c0 = index.constant 0
  %c1 = index.constant 1
  %c5 = index.constant 5
  %sum = scf.parallel (%i) = (%c0) to (%c5) step (%c1) init (%x) -> i32 {
    %v = memref.load %m[%i] : memref<5xi32>
    scf.reduce(%v : i32) {
    ^bb0(%l: i32, %r: i32):
      %s = arith.addi %l, %r : i32
      scf.reduce.return %s : i32
    }
  }
  %w:2 = scf.while (%i = %c0, %acc = %x) : (index, i32) -> (index, i32) {
    %more = index.cmp ult(%i, %c5)
    scf.condition(%more) %i, %acc : index, i32
  } do {
  ^bb0(%i: index, %acc: i32):
    %next = scf.index_switch %i -> i32
    case 1 {
      %p = arith.muli %acc, %sum : i32
      scf.yield %p : i32
    }
    default {
      %p = scf.execute_region -> i32 {
        %v = memref.load %m[%i] : memref<5xi32>
        cf.switch %v : i32, [default: ^other(%v : i32), -4: ^other(%x : i32), 2: ^two]
      ^two:
        scf.yield %acc : i32
      ^other(%y: i32):
        %s = arith.subi %y, %acc : i32
        scf.yield %s : i32
      }
      scf.yield %p : i32
    }
    %j = index.add %i, %c1
    scf.yield %j, %next : index, i32
  }
  %d:2 = affine.delinearize_index %w#0 into (%c5, %n) : index, index
  return %sum, %w#1, %d#0, %d#1 : i32, i32, index, index
}
func.func private @printMemrefF32(memref<*xf32>)
func.func private @printI64(i64)
func.func private @printNewline()
func.func private @floorf(f32) -> f32
func.func @printing(%m: memref<2x3xf32>, %k: i64, %x: f32, %b: i1) {
  %u = memref.cast %m : memref<2x3xf32> to memref<*xf32>
  func.call @printMemrefF32(%u) : (memref<*xf32>) -> ()
  func.call @printI64(%k) : (i64) -> ()
  func.call @printNewline() : () -> ()
  %f = func.call @floorf(%x) : (f32) -> f32
  %i = arith.constant -1 : index
  %v = arith.constant dense<[[1.5, 1.0e10], [0x7FC00000, -0.0]]> : vector<2x2xf32>
  %z = arith.constant dense<-3> : vector<i8>
  vector.print %f : f32
  vector.print %i : index
  vector.print %b : i1 punctuation <comma>
  vector.print %v : vector<2x2xf32>
  vector.print %z : vector<i8>
  vector.print str "done"
  return
}
