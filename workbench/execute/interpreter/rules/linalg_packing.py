"""pack and unpack, which moved from the tensor dialect to linalg."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.operands import listed, mixed, segment_sizes
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.rules.linalg import content_of, delivered, shape_of
from workbench.execute.interpreter.values.model import Tensor, as_tensor, shape_text
from workbench.ir.tree import Op

_TILING = ("outer_dims_perm", "inner_dims_pos", "static_inner_tiles")


class _Packing:
    """How a packed shape relates to the padded shape that it stands for."""

    def __init__(self, op: Op, packed: Sequence[int], tiles: Sequence[int], plain: Sequence[int]) -> None:
        rank, tiled = len(plain), listed(op, "inner_dims_pos")
        outer = listed(op, "outer_dims_perm") or list(range(rank))
        #: The packed axes, with each tile's axis put after the one that counts the tiles.
        self.order: list[int] = []
        self.padded: list[int] = []
        for axis in range(rank):
            own = [outer.index(axis), *([rank + tiled.index(axis)] if axis in tiled else [])]
            self.order += own
            self.padded.append(int(np.prod([packed[at] for at in own])))
        self.split = [packed[at] for at in self.order]
        self.inside = tuple(slice(0, size) for size in plain)
        enough = all(
            have == need or (have > need and axis in tiled)
            for axis, (have, need) in enumerate(zip(self.padded, plain, strict=True))
        )
        if list(packed[rank:]) != list(tiles) or not enough:
            text = f"has tiles of {shape_text(tiles)}, which do not pack {shape_text(plain)} into {shape_text(packed)}"
            raise Faulted("undefined", text)
        # The verifier refuses that where it knows the sizes. The ops of the tensor dialect allowed it.
        spare = any(self.padded[axis] - plain[axis] >= tile for axis, tile in zip(tiled, tiles, strict=True))
        if spare and op.dialect == "linalg":
            raise Unsupported(
                "has a whole tile of padding, for which it is not specified", obstacle="unspecified"
            )


@evaluates("linalg.pack", "tensor.pack", steps=120, pure="on tensors", honours=_TILING)
def _pack(op: Op, scope: Scope) -> Evaluator:
    pads, tiles, element = (
        segment_sizes(op)[2],
        mixed(op, "static_inner_tiles"),
        scope.element(op.operands[0]),
    )

    def pack(source: Any, destination: Any, *rest: Any) -> Tensor:
        plain = content_of(op, scope, source)
        packing = _Packing(op, shape_of(destination), tiles(rest[pads:])[0], plain.shape)
        if tuple(packing.padded) != plain.shape:
            if not pads:
                raise Faulted(
                    "undefined",
                    f"has no padding value, and its tiles do not divide {shape_text(plain.shape)}",
                )
            plain = as_tensor(rest[0], element).spread(packing.padded).replaced(packing.inside, plain)
        return delivered(
            op,
            scope,
            plain.reshaped(packing.split).transposed(np.argsort(packing.order).tolist()),
            destination,
        )

    return pack


@evaluates("linalg.unpack", "tensor.unpack", steps=120, pure="on tensors", honours=_TILING)
def _unpack(op: Op, scope: Scope) -> Evaluator:
    tiles = mixed(op, "static_inner_tiles")

    def unpack(source: Any, destination: Any, *dynamic: Any) -> Tensor:
        packed = content_of(op, scope, source)
        packing = _Packing(op, packed.shape, tiles(dynamic)[0], shape_of(destination))
        padded = packed.transposed(packing.order).reshaped(packing.padded)
        return delivered(op, scope, padded.moved(lambda array: array[packing.inside]), destination)

    return unpack
