// Hand-written LLVM, for what no conversion of the other programs gives.
llvm.mlir.global internal constant @text("hi\00")
llvm.mlir.global internal @pair() : !llvm.struct<(i8, ptr)> {
  %u = llvm.mlir.undef : !llvm.struct<(i8, ptr)>
  %p = llvm.mlir.addressof @text : !llvm.ptr
  %s = llvm.insertvalue %p, %u[1] : !llvm.struct<(i8, ptr)>
  llvm.return %s : !llvm.struct<(i8, ptr)>
}
llvm.func @calloc(i64, i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)

func.func @through_a_global() -> i8 {
  %g = llvm.mlir.addressof @pair : !llvm.ptr
  %s = llvm.load %g : !llvm.ptr -> !llvm.struct<(i8, ptr)>
  %p = llvm.extractvalue %s[1] : !llvm.struct<(i8, ptr)>
  %q = llvm.getelementptr inbounds %p[1] : (!llvm.ptr) -> !llvm.ptr, i8
  %r = llvm.load %q : !llvm.ptr -> i8
  return %r : i8
}

func.func @bytes_of_another_type(%x: f32, %b: i8) -> (i16, f32, vector<2xi32>, i64) {
  %four = llvm.mlir.constant(4 : i64) : i64
  %three = llvm.mlir.constant(3 : i64) : i64
  %p = llvm.call @calloc(%four, %four) : (i64, i64) -> !llvm.ptr
  llvm.store %x, %p : f32, !llvm.ptr
  %high = llvm.getelementptr %p[2] : (!llvm.ptr) -> !llvm.ptr, i8
  %half = llvm.load %high : !llvm.ptr -> i16
  %odd = llvm.getelementptr %p[5] : (!llvm.ptr) -> !llvm.ptr, i8
  "llvm.intr.memset"(%odd, %b, %three) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  "llvm.intr.memmove"(%high, %p, %three) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %y = llvm.load %p : !llvm.ptr -> f32
  %v = llvm.load %high {alignment = 2} : !llvm.ptr -> vector<2xi32>
  %w = llvm.bitcast %v : vector<2xi32> to i64
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  return %half, %y, %v, %w : i16, f32, vector<2xi32>, i64
}

func.func @narrow_members(%b: i1, %x: i32, %v: vector<6xi4>) -> (i1, i32, vector<6xi4>, i8) {
  %one = llvm.mlir.constant(1 : i64) : i64
  %p = llvm.alloca %one x !llvm.struct<(i1, i32, i32)> : (i64) -> !llvm.ptr
  %q = llvm.getelementptr %p[0, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i1, i32, i32)>
  %r = llvm.getelementptr %p[0, 2] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i1, i32, i32)>
  llvm.store %b, %p : i1, !llvm.ptr
  llvm.store %x, %q : i32, !llvm.ptr
  llvm.store %v, %r : vector<6xi4>, !llvm.ptr
  %0 = llvm.load %p : !llvm.ptr -> i1
  %1 = llvm.load %q : !llvm.ptr -> i32
  %2 = llvm.load %r : !llvm.ptr -> vector<6xi4>
  %3 = llvm.load %r : !llvm.ptr -> i8
  return %0, %1, %2, %3 : i1, i32, vector<6xi4>, i8
}

func.func @atomics(%x: i32, %y: i32) -> (i32, i32, i1, i32) {
  %one = llvm.mlir.constant(1 : i64) : i64
  %p = llvm.alloca %one x i32 : (i64) -> !llvm.ptr
  llvm.store %x, %p : i32, !llvm.ptr
  %old = llvm.atomicrmw sub %p, %y monotonic : !llvm.ptr, i32
  %now = llvm.sub %x, %y : i32
  %pair = llvm.cmpxchg %p, %now, %y acq_rel monotonic : !llvm.ptr, i32
  %seen = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i1)>
  %done = llvm.extractvalue %pair[1] : !llvm.struct<(i32, i1)>
  %last = llvm.load %p : !llvm.ptr -> i32
  return %old, %seen, %done, %last : i32, i32, i1, i32
}

!i = vector<4xi16>
func.func @integer_intrinsics(%x: !i, %y: !i) -> (!i, !i, !i, !i, !i, !i, !i, !i, vector<4xi1>, i16) {
  %k = llvm.mlir.constant(dense<[32766, -32767, -1, 19]> : !i) : !i
  %0 = llvm.intr.sadd.sat(%x, %k) : (!i, !i) -> !i
  %1 = llvm.intr.usub.sat(%x, %k) : (!i, !i) -> !i
  %2 = llvm.intr.bswap(%x) : (!i) -> !i
  %3 = llvm.intr.bitreverse(%x) : (!i) -> !i
  %4 = llvm.intr.fshl(%k, %x, %y) : (!i, !i, !i) -> !i
  %5 = llvm.intr.fshr(%k, %x, %y) : (!i, !i, !i) -> !i
  %6 = llvm.intr.ucmp(%x, %y) : (!i, !i) -> !i
  %pair = "llvm.intr.smul.with.overflow"(%x, %k) : (!i, !i) -> !llvm.struct<(!i, vector<4xi1>)>
  %7 = llvm.extractvalue %pair[0] : !llvm.struct<(!i, vector<4xi1>)>
  %8 = llvm.extractvalue %pair[1] : !llvm.struct<(!i, vector<4xi1>)>
  %two = llvm.mlir.constant(2 : i32) : i32
  %all = llvm.mlir.constant(dense<true> : vector<4xi1>) : vector<4xi1>
  %start = llvm.extractelement %y[%two : i32] : !i
  %9 = "llvm.intr.vp.reduce.add"(%start, %k, %all, %two) : (i16, !i, vector<4xi1>, i32) -> i16
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9 : !i, !i, !i, !i, !i, !i, !i, !i, vector<4xi1>, i16
}

func.func @float_intrinsics(%x: f32, %n: i32) -> (f32, vector<6xi1>, vector<6xi1>, vector<6xi1>) {
  %k = llvm.mlir.constant(dense<[0x7FC00000, 0xFF800000, -0.0, 1.0e-40, -2.0, 0x7F800000]> : vector<6xf32>) : vector<6xf32>
  %0 = llvm.intr.ldexp(%x, %n) : (f32, i32) -> f32
  %1 = "llvm.intr.is.fpclass"(%k) <{bit = 519 : i32}> : (vector<6xf32>) -> vector<6xi1>
  %2 = "llvm.intr.is.fpclass"(%k) <{bit = 136 : i32}> : (vector<6xf32>) -> vector<6xi1>
  %one = llvm.mlir.constant(1 : i32) : i32
  %five = llvm.mlir.constant(5 : i32) : i32
  %3 = llvm.intr.get.active.lane.mask %one, %five : i32, i32 to vector<6xi1>
  return %0, %1, %2, %3 : f32, vector<6xi1>, vector<6xi1>, vector<6xi1>
}
