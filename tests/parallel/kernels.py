"""GPU programs for the tests."""

WORKGROUP = "#gpu.address_space<workgroup>"


def launch(blocks, threads, body, memory="", arguments="%in: memref<16xf32>, %out: memref<16xf32>"):
    """One-dimensional, with the constants %c0 to %c16 and the thread's global index %i."""
    constants = "\n".join(
        f"%c{n} = arith.constant {n} : index" for n in sorted({*range(17), blocks, threads})
    )
    return f"""
func.func @main({arguments}) {{
  {constants}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c{blocks}, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c{threads}, %sy = %c1, %sz = %c1) {memory} {{
    %i = gpu.global_id x
    {body}
    gpu.terminator
  }}
  return
}}"""


#: out = in + in, on a grid that is larger than the data.
GUARDED = launch(
    3,
    6,
    """
    %fits = arith.cmpi ult, %i, %c16 : index
    scf.if %fits {
      %x = memref.load %in[%i] : memref<16xf32>
      %y = arith.addf %x, %x : f32
      memref.store %y, %out[%i] : memref<16xf32>
    }""",
)

#: Each block of 8 threads reverses its part.
REVERSE = launch(
    2,
    8,
    f"""
    %x = memref.load %in[%i] : memref<16xf32>
    memref.store %x, %tile[%tx] : memref<8xf32, {WORKGROUP}>
    gpu.barrier
    %j = arith.subi %c7, %tx : index
    %y = memref.load %tile[%j] : memref<8xf32, {WORKGROUP}>
    memref.store %y, %out[%i] : memref<16xf32>""",
    f"workgroup(%tile: memref<8xf32, {WORKGROUP}>)",
)


def tiled_matmul(size, tile):
    """With a tile of each operand in workgroup memory, and a private and a carried accumulator."""
    matrix, shared = f"memref<{size}x{size}xf32>", f"memref<{tile}x{tile}xf32, {WORKGROUP}>"
    private = "memref<f32, #gpu.address_space<private>>"
    return f"""
func.func @main(%a: {matrix}, %b: {matrix}, %c: {matrix}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = arith.constant {tile} : index
  %n = arith.constant {size} : index
  %g = arith.constant {size // tile} : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %g, %gy = %g, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %t, %sy = %t, %sz = %c1)
      workgroup(%as: {shared}, %bs: {shared}) private(%part: {private}) {{
    %column = gpu.global_id x
    %row = gpu.global_id y
    %zero = arith.constant 0.0 : f32
    %sum = scf.for %k0 = %c0 to %n step %t iter_args(%so_far = %zero) -> f32 {{
      %ka = arith.addi %k0, %tx : index
      %kb = arith.addi %k0, %ty : index
      %x = memref.load %a[%row, %ka] : {matrix}
      %y = memref.load %b[%kb, %column] : {matrix}
      memref.store %x, %as[%ty, %tx] : {shared}
      memref.store %y, %bs[%ty, %tx] : {shared}
      memref.store %so_far, %part[] : {private}
      gpu.barrier // filled
      scf.for %k = %c0 to %t step %c1 {{
        %p = memref.load %as[%ty, %k] : {shared}
        %q = memref.load %bs[%k, %tx] : {shared}
        %old = memref.load %part[] : {private}
        %product = arith.mulf %p, %q : f32
        %new = arith.addf %old, %product : f32
        memref.store %new, %part[] : {private}
      }}
      gpu.barrier // used
      %next = memref.load %part[] : {private}
      scf.yield %next : f32
    }}
    memref.store %sum, %c[%row, %column] : {matrix}
    gpu.terminator
  }}
  return
}}"""
