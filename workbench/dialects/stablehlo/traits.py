"""What the ops of StableHLO are like, for the judge. One that is not listed gets the benefit of every doubt."""

from workbench.extend import Trait, register_traits


def _list(traits: Trait, names: str) -> None:
    prefixes = ("stablehlo.", "chlo.broadcast_")
    register_traits(traits, *(prefix + name for name in names.split() for prefix in prefixes))


register_traits(Trait.CONSTANT, "stablehlo.constant", "chlo.constant")
_list(
    Trait.MOVES,
    "bitcast_convert broadcast broadcast_in_dim case ceil complex concatenate custom_call dynamic_broadcast_in_dim "
    "dynamic_gather dynamic_pad dynamic_reshape dynamic_slice dynamic_update_slice floor gather get_dimension_size "
    "get_tuple_element if imag iota is_finite negate optimization_barrier pad real real_dynamic_slice reshape "
    "return reverse select slice sort transpose tuple",
)
_list(Trait.LOOPS, "while scatter")
_list(Trait.COMPARES, "compare")
_list(Trait.COMPARES | Trait.PICKS | Trait.OPEN_ZEROS, "clamp maximum minimum")
_list(Trait.ROUNDS | Trait.CONVERTS, "convert")
_list(Trait.ROUNDS | Trait.ADDS, "add subtract")
_list(Trait.ROUNDS, "multiply")
_list(Trait.ROUNDS | Trait.SUMS | Trait.OPEN_ZEROS, "convolution dot dot_general reduce reduce_window")
_list(
    Trait.ROUNDS | Trait.APPROXIMATE | Trait.OPEN_ZEROS,
    "abs atan2 cbrt cosine divide exponential exponential_minus_one log log_plus_one logistic power rsqrt sine "
    "sqrt tan tanh",
)
