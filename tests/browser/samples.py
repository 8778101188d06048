"""Modules and cases for the browser tests. JupyterLab's kernel imports this file too."""

from functools import cache

import workbench as wb
from tests.support import data_file, known_cases

HOSTILE = "</script><img src=x onerror=window.pwned=1><b>`'"


def padding(count):
    return "".join(f"  %p{i + 1} = arith.muli %p{i}, %p{i} : i32\n" for i in range(count))


TWO_FUNCTIONS = f"""
func.func private @helper(%x: i32) -> i32 {{
  %zero = arith.constant 0 : i32
  %same = arith.addi %x, %zero : i32
  return %same : i32
}}
func.func @main(%p0: i32) -> i32 {{
{padding(80)}
  %a = arith.xori %p80, %p0 : i32
  %b = arith.xori %p80, %p0 : i32
  %sum = arith.subi %a, %p1 : i32
  %c = call @helper(%b) : (i32) -> i32
  %d = arith.addi %sum, %c : i32
  return %d : i32
}}
"""
LOOPS = """
func.func @main(%m: memref<8xf32>) {
  affine.for %i = 0 to 8 {
    %v = affine.load %m[%i] : memref<8xf32>
    %w = arith.mulf %v, %v : f32
    affine.store %w, %m[%i] : memref<8xf32>
  }
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<8xf32>
    %w = arith.negf %v : f32
    affine.store %w, %m[%i] : memref<8xf32>
  }
  return
}
"""
TO_LLVM = "lower-affine, convert-scf-to-cf, convert-to-llvm, reconcile-unrealized-casts"
WEIGHTS = f"""
func.func @main() -> tensor<128xf32> {{
  %0 = arith.constant dense<{list(map(float, range(128)))}> : tensor<128xf32>
  return %0 : tensor<128xf32>
}}
"""


def complain(module):
    for op in module.body.operations:
        print("</script><img src=x onerror=window.pwned=1><b>`'")
        raise ValueError(op.attributes["note"])


def hostile_case(folder):
    path = folder / "<img src=x onerror=window.pwned=1>`'\".mlir"
    path.write_text(
        f'func.func @"{HOSTILE}"(%x: i32) -> i32 attributes {{note = "{HOSTILE}"}} {{\n'
        "  %0 = arith.constant 0 : i32\n  %1 = arith.addi %x, %0 : i32\n  return %1 : i32\n}\n"
    )
    return wb.triage(path, ["canonicalize", complain])


@cache
def demo(name):
    return wb.demo(name)


def known_case(name):
    [case] = [case for case in known_cases() if case["name"] == name]
    return wb.triage(data_file(f"cases/{name}.mlir"), case["pipeline"], inputs=data_file(f"cases/{name}.npz"))


@cache
def plain_case():
    return wb.triage(TWO_FUNCTIONS, "symbol-dce, cse, canonicalize, convert-arith-to-llvm")


def long_log(path, stages):
    dump = "// -----// IR Dump After Step{0} (step-{0}) //----- //\nmodule {{\n  my.op {0}\n}}\n\n"
    path.write_text("".join(dump.format(stage) for stage in range(1, stages + 1)))
    return path
