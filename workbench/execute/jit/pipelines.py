"""The reference lowerings. They only convert: an optimising pass may be the very one under suspicion."""

import re
from collections.abc import Iterator, Sequence, Set

from workbench.ir.tree import Op, OpTree, Value
from workbench.toolchain.model import Pass

#: The dialects that the pipelines know how to lower.
DIALECTS = frozenset(
    ("affine", "arith", "bufferization", "builtin", "cf", "chlo", "complex", "func", "index", "linalg", "llvm",
     "math", "memref", "omp", "scf", "shape", "sparse_tensor", "stablehlo", "tensor", "tosa", "ub", "vector")
)  # fmt: skip

_ARITH_TO_EXPAND = {"arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"}
_VECTOR_TO_LOOPS = {"vector.transfer_read", "vector.transfer_write", "vector.print"}
_INSERTIONS = {"tensor.insert_slice", "vector.transfer_write"}
#: The analysis of bufferization takes two seconds for so many insertions into one tensor, and minutes for 250.
_LONGEST_CHAIN = 64
#: Nearly every run goes through the lowering of these, so a fault in it would not stay hidden.
_PLAIN = re.compile(
    r"(?:llvm|func|cf|builtin)\..*|scf\.(?:for|if|yield)|vector\.print|index\.constant|"
    r"memref\.(?:load|store|alloca?|dealloc|dim|global|get_global)|"
    r"arith\.(?:constant|(?:add|sub|mul|cmp)[if]|select|index_cast)"
)


def needs_care(tree: OpTree) -> bool:
    """Whether a module has an op that the reference lowering could plausibly get wrong."""
    return not all(_PLAIN.fullmatch(op.name) for op in tree.ops)


def reference_pipeline(module: Op, *, alternative: bool) -> list[Pass]:
    """The passes that take a module to the LLVM dialect.

    The alternative decides otherwise wherever there is a choice: it copies every tensor before a write,
    turns vector transfers into loops, reduces vectors in another order, and converts to LLVM in one pass.
    """
    ops = {op.name for op in module.walk()}
    dialects = {name.partition(".")[0] for name in ops}
    if dialects <= {"llvm", "builtin", "omp"} and "builtin.unrealized_conversion_cast" not in ops:
        return [Pass("convert-openmp-to-llvm")] if "omp" in dialects else []
    passes = list(_from_frontends(dialects))
    if (
        alternative
        and any("affine_map" in value.type for op in module.walk() for value in op.results)
        and not any("affine_map" in op.attributes.get("function_type", "") for op in module.walk())
    ):
        passes.append(Pass("normalize-memrefs"))
    if "sparse_tensor" in dialects:
        passes += _sparsify()
        ops, dialects = ops | _VECTOR_TO_LOOPS | {"memref.realloc"}, dialects | {"bufferization", "vector"}
    elif on_tensors := {op.name for op in module.walk() if _has_tensors(op)}:
        unrolled = [op.symbol for op in module.children() if op.symbol and _is_unrolled(op)]
        passes += _bufferize(alternative, "func.call" in on_tensors, unrolled)
    # Frontends and bufferization make ops of almost any dialect.
    if passes:
        dialects |= {"linalg", "memref"}
    if dialects & {"tosa", "stablehlo", "chlo", "shape"}:
        dialects, ops = dialects | {"math", "complex"}, ops | _ARITH_TO_EXPAND
    passes += _to_loops(ops, dialects, alternative)
    return [*passes, *_to_llvm(ops, dialects, alternative), Pass("reconcile-unrealized-casts")]


def _has_tensors(op: Op) -> bool:
    types = [op.attributes.get("function_type", ""), *(value.type for value in op.operands + op.results)]
    return any("tensor<" in text for text in types)


def _is_unrolled(function: Op) -> bool:
    """Whether it inserts into one tensor too many times in a row."""
    chains: dict[Value, int] = {}
    for op in function.walk():
        for result in op.results:
            before = (chains.get(value, 0) for value in op.operands if value.type == result.type)
            chains[result] = max(before, default=0) + (op.name in _INSERTIONS)
    return max(chains.values(), default=0) > _LONGEST_CHAIN


def _in_functions(name: str, options: str = "") -> Pass:
    return Pass(name, options, ("func.func",))


def _from_frontends(dialects: Set[str]) -> Iterator[Pass]:
    if "chlo" in dialects:
        yield _in_functions("chlo-legalize-to-stablehlo")
    if dialects & {"stablehlo", "chlo"}:
        yield Pass("stablehlo-legalize-to-linalg")
        yield Pass("stablehlo-convert-to-signless")
    if dialects & {"shape", "chlo"}:
        yield from map(_in_functions, ("shape-to-shape-lowering", "remove-shape-constraints"))
        yield from map(Pass, ("canonicalize", "convert-shape-to-std"))
    if "tosa" in dialects:
        yield from map(
            _in_functions, ("tosa-to-scf", "tosa-to-linalg-named", "tosa-to-linalg", "tosa-to-tensor")
        )
        yield _in_functions("tosa-to-arith", "include-apply-rescale=true")
        yield Pass("cse")  # Erases the shape constants, which nothing lowers.


def _sparsify() -> Iterator[Pass]:
    yield Pass("convert-elementwise-to-linalg")
    yield _in_functions("linalg-generalize-named-ops")
    yield Pass("sparsification-and-bufferization")
    yield Pass("sparse-storage-specifier-to-llvm")


def _bufferize(alternative: bool, calls: bool, unrolled: Sequence[str]) -> Iterator[Pass]:
    yield Pass("convert-elementwise-to-linalg")
    yield Pass("empty-tensor-to-alloc-tensor")
    options = "bufferize-function-boundaries=true allow-return-allocs-from-loops=true"
    if names := ",".join(name for name in unrolled if re.fullmatch(r"[\w$.-]+", name)):
        options += f" no-analysis-func-filter={names}"
    # Copying before each write crashes or hangs on a call that passes tensors.
    other = " analysis-heuristic=top-down" if calls else " copy-before-write=true"
    yield Pass("one-shot-bufferize", options + other * alternative)


def _to_loops(ops: Set[str], dialects: Set[str], alternative: bool) -> Iterator[Pass]:
    if "bufferization.dealloc" in ops:
        yield Pass("bufferization-lower-deallocations")
    if "bufferization" in dialects:
        yield Pass("convert-bufferization-to-memref")
    if "memref.realloc" in ops:
        yield Pass("expand-realloc")
    if "linalg" in dialects:
        yield Pass("convert-linalg-to-loops")
    if any(name.startswith("affine.vector_") for name in ops):
        yield Pass("lower-affine")
    if "vector.multi_reduction" in ops:
        strategy = "inner-reduction" if alternative else "inner-parallel"
        yield _in_functions("lower-vector-multi-reduction", f"lowering-strategy={strategy}")
    if "vector.mask" in ops:
        yield _in_functions("lower-vector-mask")
    if ops & _VECTOR_TO_LOOPS:
        yield Pass("convert-vector-to-scf", "" if alternative else "full-unroll=true")
    if ops & {"memref.reshape", "memref.atomic_rmw"}:
        yield Pass("memref-expand")
    if "memref" in dialects:
        yield Pass("expand-strided-metadata")
    if ops & {"affine.delinearize_index", "affine.linearize_index"}:
        yield Pass("affine-expand-index-ops")
        ops = ops | _ARITH_TO_EXPAND
    yield Pass("lower-affine")
    if "complex" in dialects:
        yield Pass("convert-complex-to-standard")
    if ops & {"math.ipowi", "math.fpowi"} or ("math" in dialects and "stablehlo" in dialects):
        yield Pass("convert-math-to-funcs")
    if ops & _ARITH_TO_EXPAND:
        yield Pass("arith-expand")


def _to_llvm(ops: Set[str], dialects: Set[str], alternative: bool) -> Iterator[Pass]:
    if dialects & {"math", "complex"}:
        yield Pass("convert-math-to-llvm", "approximate-log1p=false")
        yield Pass("convert-math-to-libm")
    if dialects & {"vector", "math", "affine"}:
        yield Pass("convert-vector-to-llvm")
    yield Pass("convert-scf-to-cf")
    if "omp" in dialects:
        yield Pass("convert-openmp-to-llvm")
    if alternative:
        yield Pass("convert-to-llvm")
    if "complex" in dialects:
        yield Pass("convert-complex-to-llvm")
    yield Pass("finalize-memref-to-llvm")
    for dialect in ("func", "arith", "cf", "index", "ub"):
        yield Pass(f"convert-{dialect}-to-llvm")
