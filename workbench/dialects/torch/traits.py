"""What the ops of the torch dialect are like, for the judge."""

from workbench.extend import Trait, register_traits

# PyTorch leaves open what an op makes of NaN or of a signed zero: its own back ends differ.
_OPEN = Trait.RELAXED | Trait.OPEN_ZEROS


def _aten(traits: Trait, names: str) -> None:
    register_traits(traits, *(f"torch.aten.{name}{end}" for name in names.split() for end in ("", ".*")))


register_traits(_OPEN | Trait.ROUNDS | Trait.SUMS | Trait.DIVIDES | Trait.APPROXIMATE, "torch.*")
register_traits(Trait.MOVES, "torch_c.*", "torch.prim.*", "torch.tensor_static_info_cast", "torch.derefine")
register_traits(Trait.CONSTANT, "torch.constant.*", "torch.vtensor.literal")
register_traits(Trait.ASSUMES, "torch.symbolic_int")
register_traits(Trait.LOOPS, "torch.prim.Loop")
_aten(
    Trait.MOVES,
    "alias broadcast_to cat clone contiguous detach embedding expand flatten flip gather index index_select "
    "permute repeat reshape select size slice squeeze stack t transpose unflatten unsqueeze view where",
)
_aten(_OPEN | Trait.COMPARES, "eq ge gt le lt ne")
_aten(_OPEN | Trait.COMPARES | Trait.PICKS, "amax amin clamp max max_pool2d maximum min minimum relu")
_aten(_OPEN | Trait.ROUNDS | Trait.ADDS, "add rsub sub")
_aten(_OPEN | Trait.ROUNDS, "mul neg to")
_aten(
    _OPEN | Trait.ROUNDS | Trait.SUMS,
    "addmm bmm conv1d conv2d conv3d convolution cumsum linear matmul mm sum",
)
