// RUN: iree-opt --pass-pipeline='builtin.module(func.func(iree-codegen-math-transform))' %s
// The power of a negative base is NaN.
func.func @f(%out: memref<1xf32>) attributes {
  hal.executable.target = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {target_triple = "x86_64-unknown-elf"}>
} {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %x = memref.load %out[%c0] : memref<1xf32>
  %base = arith.negf %x : f32
  %exponent = arith.addf %x, %one : f32
  %y = math.powf %base, %exponent : f32
  memref.store %y, %out[%c0] : memref<1xf32>
  return
}
