"""Plants faults that a careless judge misses, in three float types, with and without inputs. Each pipeline also
runs without its fault, and so do sound rewrites that change the last bits.

python -m benchmarks.subtle [SEED]
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

import workbench as wb
from benchmarks.sound import TYPES, schedule, tile
from workbench.ir.types import dtype_of
from workbench.toolchain.model import Pass

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
)
TO_LOOPS = (BUFFERIZE, "convert-linalg-to-loops")
TO_LLVM = (
    "convert-scf-to-cf",
    "expand-strided-metadata",
    "lower-affine",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
)


def replacing(old: str, new: str) -> Pass:
    """A pass that edits the text of the module."""
    code = f"""
def replace(module):
    text = str(module)
    assert {old!r} in text, text
    edited = ir.Module.parse(text.replace({old!r}, {new!r}))
    for op in list(module.body.operations):
        op.operation.erase()
    for op in edited.body.operations:
        op.operation.clone(ip=ir.InsertionPoint(module.body))
"""
    return Pass("replace", kind="python", code=code)


@dataclass(frozen=True)
class Edit:
    """`$T` is the float type. The texts to replace are as MLIR prints them."""

    module: str
    old: str
    new: str
    #: From a function that draws floats of a shape, to the user's inputs.
    inputs: Callable[[Callable[..., np.ndarray]], list]
    before: tuple = ()
    after: tuple = ()


def summed(size: int, ending: str = "return %sum : $T") -> str:
    return f"""func.func @main(%x: tensor<{size}x$T>) -> $T {{
      %first = arith.constant 0 : index
      %step = arith.constant 1 : index
      %last = arith.constant {size} : index
      %zero = arith.constant 0.0 : $T
      %sum = scf.for %i = %first to %last step %step iter_args(%partial = %zero) -> $T {{
        %term = tensor.extract %x[%i] : tensor<{size}x$T>
        %next = arith.addf %partial, %term : $T
        scf.yield %next : $T
      }}
      {ending}
    }}"""


def product_of(inner: int, ending: str = "return %c : tensor<6x10x$T>") -> str:
    return f"""func.func @main(%a: tensor<6x{inner}x$T>, %b: tensor<{inner}x10x$T>) -> tensor<6x10x$T> {{
      %zero = arith.constant 0.0 : $T
      %empty = tensor.empty() : tensor<6x10x$T>
      %init = linalg.fill ins(%zero : $T) outs(%empty : tensor<6x10x$T>) -> tensor<6x10x$T>
      %c = linalg.matmul ins(%a, %b : tensor<6x{inner}x$T>, tensor<{inner}x10x$T>) outs(%init : tensor<6x10x$T>) -> tensor<6x10x$T>
      {ending}
    }}"""


MEAN = """%count = arith.constant 300.0 : $T
  %mean = arith.divf %sum, %count : $T
  return %mean : $T"""
SQUASHED = """%scale = arith.constant dense<0.03125> : tensor<6x10x$T>
  %scaled = arith.mulf %c, %scale : tensor<6x10x$T>
  %r = math.tanh %scaled : tensor<6x10x$T>
  return %r : tensor<6x10x$T>"""
TWO_FUNCTIONS = """func.func @main(%x: $T) -> $T {
  %r = arith.addf %x, %x : $T
  return %r : $T
}
func.func @scale(%x: $T, %y: $T) -> $T {
  %r = arith.mulf %x, %y : $T
  return %r : $T
}"""
RUNNING_MAXIMUM = """memref.global "private" @peak : memref<$T> = dense<-100.0>
func.func @main(%x: $T) -> $T {
  %peak = memref.get_global @peak : memref<$T>
  %old = memref.load %peak[] : memref<$T>
  %new = arith.maximumf %old, %x : $T
  memref.store %new, %peak[] : memref<$T>
  return %new : $T
}"""
ROW_SUMS = """func.func @main(%x: tensor<3x40x$T>) -> tensor<3x$T> {
  %scale = arith.constant dense<[2048.0, 0.0009765625, 1.0]> : tensor<3x$T>
  %zero = arith.constant dense<0.0> : tensor<3x$T>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<3x40x$T>) outs(%zero : tensor<3x$T>) dimensions = [1]
  %r = arith.mulf %sums, %scale : tensor<3x$T>
  return %r : tensor<3x$T>
}"""
LIMIT_AND_LOOP = """func.func @main(%n: i32, %x: $T) -> ($T, i32) {
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %last = arith.constant 60000 : index
  %hash = scf.for %i = %first to %last step %step iter_args(%h = %n) -> i32 {
    %word = arith.index_cast %i : index to i32
    %next = arith.addi %h, %word : i32
    scf.yield %next : i32
  }
  %limit = arith.constant 4711 : i32
  %under = arith.cmpi slt, %n, %limit : i32
  %negated = arith.negf %x : $T
  %r = arith.select %under, %x, %negated : $T
  return %r, %hash : $T, i32
}"""
LOOKUP = """#each = affine_map<(i) -> (i)>
func.func @main(%words: tensor<5000x$T>, %kinds: tensor<2x$T>, %ids: tensor<12xi64>, %kind: tensor<12xi64>,
                %mask: tensor<12xi64>) -> tensor<12x$T> {
  %empty = tensor.empty() : tensor<12x$T>
  %r = linalg.generic {indexing_maps = [#each, #each, #each, #each], iterator_types = ["parallel"]}
      ins(%ids, %kind, %mask : tensor<12xi64>, tensor<12xi64>, tensor<12xi64>) outs(%empty : tensor<12x$T>) {
  ^bb0(%id: i64, %k: i64, %m: i64, %unused: $T):
    %bits = arith.constant 65535 : i64
    %short = arith.andi %id, %bits : i64
    %row = arith.index_cast %short : i64 to index
    %which = arith.index_cast %k : i64 to index
    %word = tensor.extract %words[%row] : tensor<5000x$T>
    %offset = tensor.extract %kinds[%which] : tensor<2x$T>
    %both = arith.addf %word, %offset : $T
    %none = arith.constant 0 : i64
    %kept = arith.cmpi ne, %m, %none : i64
    %zero = arith.constant 0.0 : $T
    %masked = arith.select %kept, %both, %zero : $T
    linalg.yield %masked : $T
  } -> tensor<12x$T>
  return %r : tensor<12x$T>
}"""
ANY_LENGTH = """func.func @main(%x: memref<?x$T>) {
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %all = arith.constant -1 : index
  %size = memref.dim %x, %first : memref<?x$T>
  %last = arith.andi %size, %all : index
  scf.for %i = %first to %last step %step {
    %old = memref.load %x[%i] : memref<?x$T>
    %new = arith.mulf %old, %old : $T
    memref.store %new, %x[%i] : memref<?x$T>
  }
  return
}"""
SECOND_ELEMENT = """func.func @main(%x: memref<8x$T>) -> vector<4x$T> {
  %copy = memref.alloc() {alignment = 64} : memref<8x$T>
  memref.copy %x, %copy : memref<8x$T> to memref<8x$T>
  %one = arith.constant 1 : index
  %r = vector.load %copy[%one] : memref<8x$T>, vector<4x$T>
  return %r : vector<4x$T>
}"""
ROUNDED = """func.func @main(%x: tensor<64x$T>) -> tensor<64x$T> {
  %r = math.floor %x : tensor<64x$T>
  return %r : tensor<64x$T>
}"""
GELU = """func.func @main(%x: tensor<200x$T>) -> tensor<200x$T> {
  %root = arith.constant dense<0.70710678> : tensor<200x$T>
  %one = arith.constant dense<1.0> : tensor<200x$T>
  %scaled = arith.mulf %x, %root : tensor<200x$T>
  %curve = math.tanh %scaled : tensor<200x$T>
  %gate = arith.addf %curve, %one : tensor<200x$T>
  %r = arith.mulf %x, %gate : tensor<200x$T>
  return %r : tensor<200x$T>
}"""
TWO_SCALES = """%third = arith.constant dense<0.33> : tensor<6x10x$T>
  %seventh = arith.constant dense<0.143> : tensor<6x10x$T>
  %both = arith.mulf %third, %seventh : tensor<6x10x$T>
  %r = arith.mulf %c, %both : tensor<6x10x$T>
  return %r : tensor<6x10x$T>"""


def _lookup_inputs(draw):
    return [
        draw(5000),
        draw(2),
        4950 - np.arange(12) * 450,
        np.arange(12) % 2,
        (np.arange(12) < 9).astype(int),
    ]


def _factors(inner):
    return lambda draw: [draw(6, inner), draw(inner, 10)]


FAULTS = {
    "a second function": Edit(
        TWO_FUNCTIONS, "arith.mulf", "arith.divf", lambda draw: [draw()], after=TO_LLVM
    ),
    "a global": Edit(
        RUNNING_MAXIMUM, "memref.store %2", "memref.store %1", lambda draw: [draw()], after=TO_LLVM
    ),
    "a global, in LLVM": Edit(RUNNING_MAXIMUM, "llvm.store", "// llvm.store", lambda draw: [draw()], TO_LLVM),
    "the last term": Edit(
        summed(900), "constant 900", "constant 899", lambda draw: [draw(900)], after=TO_LOOPS
    ),
    "the first term of a mean": Edit(
        summed(300, MEAN), "= %c0 to", "= %c1 to", lambda draw: [draw(300)], after=TO_LOOPS
    ),
    "an extra term": Edit(
        summed(2000), "constant 0.000000e+00", "constant 1.0", lambda draw: [draw(2000)], after=TO_LOOPS
    ),
    "a term of a product": Edit(product_of(768), "constant 768", "constant 767", _factors(768), TO_LOOPS),
    "a term before tanh": Edit(
        product_of(512, SQUASHED),
        "constant 512",
        "constant 511",
        _factors(512),
        ("convert-elementwise-to-linalg", *TO_LOOPS),
    ),
    "a term, in LLVM": Edit(
        product_of(640),
        "constant(640 : index) : i64",
        "constant(639 : index) : i64",
        _factors(640),
        (*TO_LOOPS, *TO_LLVM),
    ),
    "a term, in a long loop": Edit(
        product_of(40000), "constant 40000", "constant 39999", _factors(40000), TO_LOOPS
    ),
    "a small element": Edit(ROW_SUMS, "9.76562", "19.5312", lambda draw: [abs(draw(3, 40))]),
    "a limit beside a loop": Edit(LIMIT_AND_LOOP, "slt", "sle", lambda draw: [4711, draw()], after=TO_LLVM),
    "high indices": Edit(LOOKUP, "65535", "4095", _lookup_inputs, after=TO_LOOPS),
    "a mask": Edit(LOOKUP, "cmpi ne", "cmpi sge", _lookup_inputs, after=TO_LOOPS),
    "a size that 4 does not divide": Edit(ANY_LENGTH, "constant -1", "constant -4", lambda draw: [draw(10)]),
    "a false alignment": Edit(SECOND_ELEMENT, "[%c1] :", "[%c1] {alignment = 16} :", lambda draw: [draw(8)]),
    "fast-math as an excuse": Edit(
        ROUNDED,
        "%0 = math.floor %arg0 :",
        "%whole = math.floor %arg0 : tensor<64x$T>\n%ulp = arith.constant dense<1.0e-3> : tensor<64x$T>\n"
        "%0 = arith.addf %whole, %ulp fastmath<contract> :",
        lambda draw: [draw(64)],
    ),
}
SOUND = {
    "an expanded tanh": Edit(GELU, "", "", lambda draw: [draw(200)], ("math-expand-ops", "canonicalize")),
    "tanh after a tiled sum": Edit(
        product_of(512, SQUASHED),
        "",
        "",
        _factors(512),
        (schedule("linalg.matmul", "split_reduction %op {split_factor = 16}", 4), "math-expand-ops"),
    ),
    "folded scales": Edit(
        product_of(256, TWO_SCALES),
        "",
        "",
        _factors(256),
        (tile("linalg.matmul", [2, 5, 32]), "canonicalize"),
    ),
    "a reciprocal": Edit(
        summed(300, MEAN.replace(": $T\n  return", "fastmath<arcp> : $T\n  return")),
        "%1 = arith.divf %0, %cst_0",
        "%part = arith.constant 0.00333333333 : $T\n%1 = arith.mulf %0, %part",
        lambda draw: [draw(300)],
    ),
}


def triage(edit: Edit, type_: str, given: bool, planted: bool = True, seed: int = 0) -> wb.Case:
    random = np.random.default_rng(seed)
    inputs = (
        edit.inputs(lambda *shape: random.standard_normal(shape).astype(dtype_of(type_))) if given else None
    )
    plant = [replacing(edit.old.replace("$T", type_), edit.new.replace("$T", type_))] * (
        planted and bool(edit.old)
    )
    passes = [*edit.before, *plant, *edit.after]
    return wb.triage(edit.module.replace("$T", type_), passes or "cse", inputs=inputs, seed=seed)


def is_found(case: wb.Case) -> bool:
    finding = case.finding
    return finding.verdict in ("miscompile", "memory") and finding.culprit.name == "replace"


def main(seed: int = 0, *names: str) -> None:
    tally = Counter()
    for (name, edit), type_, given in product((FAULTS | SOUND).items(), TYPES, (False, True)):
        if names and name not in names:
            continue
        faulty = triage(edit, type_, given, seed=seed) if name in FAULTS else None
        sound = triage(edit, type_, given, planted=name in SOUND, seed=seed)
        found, passed = faulty is not None and is_found(faulty), sound.finding.verdict == "ok"
        tally.update(faults=faulty is not None, found=found, sound=1, passed=passed)
        problems = [f"MISSED: {faulty.finding.summary}"] if faulty is not None and not found else []
        problems += [] if passed else [f"ALARM: {sound.finding.summary}"]
        print(f"{name:<30} {type_:<5} {'given' if given else 'generated':<10}", *problems, flush=True)
    print(
        f"{tally['found']} of {tally['faults']} faults are traced to their pass. "
        f"{tally['passed']} of {tally['sound']} sound pipelines are ok."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
