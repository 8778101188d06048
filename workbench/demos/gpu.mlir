// Transposes a matrix, one 8x8 tile for each block, through workgroup memory.
func.func @main(%in: memref<20x12xf32>, %out: memref<12x20xf32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %rows = arith.constant 20 : index
  %columns = arith.constant 12 : index
  %source = gpu.alloc () : memref<20x12xf32>
  %target = gpu.alloc () : memref<12x20xf32>
  gpu.memcpy %source, %in : memref<20x12xf32>, memref<20x12xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c3, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c8, %sz = %c1)
             workgroup(%tile: memref<8x8xf32, #gpu.address_space<workgroup>>) {
    %top = arith.muli %by, %c8 : index
    %left = arith.muli %bx, %c8 : index
    %row = arith.addi %top, %ty : index
    %column = arith.addi %left, %tx : index
    %row_fits = arith.cmpi ult, %row, %rows : index
    %column_fits = arith.cmpi ult, %column, %columns : index
    %reads = arith.andi %row_fits, %column_fits : i1
    scf.if %reads {
      %value = memref.load %source[%row, %column] : memref<20x12xf32>
      memref.store %value, %tile[%ty, %tx] : memref<8x8xf32, #gpu.address_space<workgroup>>
    }
    gpu.barrier
    %i = arith.addi %left, %ty : index
    %j = arith.addi %top, %tx : index
    %i_fits = arith.cmpi ult, %i, %columns : index
    %j_fits = arith.cmpi ult, %j, %rows : index
    %writes = arith.andi %i_fits, %j_fits : i1
    scf.if %writes {
      %value = memref.load %tile[%tx, %ty] : memref<8x8xf32, #gpu.address_space<workgroup>>
      memref.store %value, %target[%i, %j] : memref<12x20xf32>
    }
    gpu.terminator
  }
  gpu.memcpy %out, %target : memref<12x20xf32>, memref<12x20xf32>
  gpu.dealloc %source : memref<20x12xf32>
  gpu.dealloc %target : memref<12x20xf32>
  return
}
