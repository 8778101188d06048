"""The demos' passes. Each has one fault, planted on purpose and marked PLANTED.

This file runs in the worker, which supplies `ir`.
"""

from typing import Any

ir: Any = globals().get("ir")

TILED_LOOPS = """
func.func @tiled(%source: tensor<16x64x64xf32>, %rhs: tensor<64x64x32xf32>, %init: tensor<64x16x32xf32>) {
  %all = scf.forall (%h) = (0) to (64) step (4) shared_outs(%out = %init) -> tensor<64x16x32xf32> {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %start = tensor.extract_slice %out[%h, 0, 0] [4, 16, 32] [1, 1, 1]
        : tensor<64x16x32xf32> to tensor<4x16x32xf32>
    %tile = scf.for %k = %c0 to %c64 step %c16 iter_args(%sum = %start) -> tensor<4x16x32xf32> {
      %slice = tensor.extract_slice %source[0, %h, %k] [16, 4, 16] [1, 1, 1]
          : tensor<16x64x64xf32> to tensor<16x4x16xf32>
      %empty = tensor.empty() : tensor<4x16x16xf32>
      %a = linalg.transpose ins(%slice : tensor<16x4x16xf32>) outs(%empty : tensor<4x16x16xf32>)
          permutation = [1, 0, 2]
      %b = tensor.extract_slice %rhs[%h, %k, 0] [4, 16, 32] [1, 1, 1]
          : tensor<64x64x32xf32> to tensor<4x16x32xf32>
      %next = linalg.batch_matmul ins(%a, %b : tensor<4x16x16xf32>, tensor<4x16x32xf32>)
          outs(%sum : tensor<4x16x32xf32>) -> tensor<4x16x32xf32>
      scf.yield %next : tensor<4x16x32xf32>
    }
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %out[%h, 0, 0] [4, 16, 32] [1, 1, 1]
          : tensor<4x16x32xf32> into tensor<64x16x32xf32>
    }
  }
  return
}
"""


def find(root: Any, name: str = "") -> list[Any]:
    """The ops of one name inside `root`, or all of them."""
    found = []

    def visit(op: Any) -> Any:
        if name in ("", op.name):
            found.append(op)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit)
    return found


def planted_tile_batch_matmul(module: Any) -> None:
    """Tile a batch matmul, and fuse the transpose that feeds it into the tile."""
    for matmul in find(module, "linalg.batch_matmul"):
        transpose = matmul.operands[0].owner.operation
        source = transpose.operands[0]
        template = ir.Module.parse(TILED_LOOPS)
        body = template.body.operations[0].regions[0].blocks[0]
        loops = body.operations[0]
        loops.move_before(matmul)
        for argument, value in zip(
            body.arguments, (source, matmul.operands[1], matmul.operands[2]), strict=True
        ):
            argument.replace_all_uses_with(value)
        for op in find(loops):  # Like many real passes, this one builds its ops without locations.
            op.location = ir.Location.unknown()
        fused = find(loops, "linalg.transpose")[0]
        source_slice = fused.operands[0].owner
        fused.operands[0] = source  # PLANTED: the tile reads the whole source, not its slice of it.
        source_slice.erase()
        matmul.result.replace_all_uses_with(loops.result)
        matmul.erase()
        transpose.erase()


def planted_drop_dead_fills(module: Any) -> None:
    """Drop a fill if the next op writes the same buffer."""
    for fill in find(module, "linalg.fill"):
        siblings = [op.operation for op in fill.parent.regions[0].blocks[0].operations]
        following = siblings[siblings.index(fill) + 1]
        # PLANTED: an op may read its output before it writes it, as a matmul does.
        if following.name.startswith("linalg.") and following.operands[-1] == fill.operands[1]:
            fill.erase()


def planted_sink_extensions(module: Any) -> None:
    """Do arithmetic on extended values in their own type, and extend the result."""

    def convert(name: str, value: Any, to: Any) -> Any:
        return ir.Operation.create(name, results=[to], operands=[value]).result

    def is_extended(value: Any) -> bool:
        return getattr(value.owner, "name", "") == "arith.extf"

    # PLANTED: for a sum that is not exact, and the sum here is the accumulator.
    for op in find(module, "arith.mulf") + find(module, "arith.addf"):
        narrow = next((value.owner.operands[0].type for value in op.operands if is_extended(value)), None)
        if narrow is None:
            continue
        with ir.InsertionPoint(op), op.location:
            operands = [
                value.owner.operands[0] if is_extended(value) else convert("arith.truncf", value, narrow)
                for value in op.operands
            ]
            result = ir.Operation.create(op.name, results=[narrow], operands=operands).result
            op.result.replace_all_uses_with(convert("arith.extf", result, op.result.type))
        op.erase()


def planted_free_temporaries(module: Any) -> None:
    """Free each buffer that its function does not return."""
    for function in find(module, "func.func"):
        end = find(function, "func.return")[0]
        for allocation in find(function, "memref.alloc"):
            # PLANTED: it does not look whether the buffer is freed already.
            if allocation.result not in list(end.operands):
                with ir.InsertionPoint(end), allocation.location:
                    ir.Operation.create("memref.dealloc", operands=[allocation.result])
