"""IREE's dialects: its host code down to the stream commands, and its dispatches down to the LLVM dialect."""

from workbench.dialects.iree import (  # noqa: F401 (importing registers them)
    codegen,
    division,
    flow,
    hal,
    im2col,
    linalg_ext,
    lone,
    products,
    runtime,
    stream,
    util,
)
from workbench.extend import Trait, register_phases, register_traits

_MOVERS = ("util", "flow", "stream", "hal", "iree_tensor_ext", "iree_codegen", "iree_encoding")
register_traits(Trait.MOVES, "iree_vector_ext.to_layout")
register_traits(Trait.MOVES, *(f"{dialect}.*" for dialect in _MOVERS))
register_traits(
    Trait.MOVES,
    *(f"iree_linalg_ext.{name}" for name in ("yield", "gather", "map_load", "map_store", "im2col")),
)
register_traits(
    Trait.PICKS | Trait.COMPARES, *(f"iree_linalg_ext.{name}" for name in ("sort", "topk", "arg_compare"))
)
register_traits(Trait.ROUNDS | Trait.SUMS | Trait.OPEN_ZEROS, "iree_codegen.ukernel.generic")
register_traits(Trait.CONSTANT, "util.unfoldable_constant", "flow.tensor.constant")
register_traits(Trait.ASSUMES, "util.assume.int")
register_traits(Trait.CALLS, "util.call")

register_phases(
    {
        "iree-global-opt-warn-on-uninitialized-values": "global optimisation",
        "iree-consteval-jit-globals": "global optimisation",
        "iree-dispatch-creation-tensor-pad-to-tensor-insert-slice": "dispatch creation",
        "iree-verify-input-legality": "flow",
        "iree-stream-verify-input": "stream",
        "iree-hal-materialize-interfaces": "executables",
        "iree-hal-conversion": "HAL",
        "iree-vm-conversion": "VM",
    }
)
