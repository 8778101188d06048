"""Lowers a function of JAX to StableHLO. Only a worker imports this."""

import os
from typing import Any

import jax
import numpy as np
from jax.extend import source_info_util

from workbench.frontends.export import Example
from workbench.frontends.parcel import Refused, cause

source_info_util.register_exclusion(os.path.dirname(os.path.dirname(__file__)) + os.sep)


def export(function: Any, example: Example, settings: dict[str, Any], as_text: bool) -> tuple[Any, Any, Any]:
    """The module, its inputs, and the results of XLA."""
    for option, value in settings["jax"].items():
        jax.config.update(option, value)
    leaves, nesting = jax.tree.flatten((example.arguments, dict(example.keywords or {})))
    # Any other leaf stays the value that it is, as a static argument has to.
    places = [
        index for index, leaf in enumerate(leaves) if isinstance(leaf, jax.Array | np.ndarray | np.generic)
    ]

    def flat(inner: Any, *arrays: Any) -> list[Any]:
        given = dict(zip(places, arrays, strict=True))
        filled = [_like(leaf, given[index]) if index in given else leaf for index, leaf in enumerate(leaves)]
        arguments, keywords = jax.tree.unflatten(nesting, filled)
        return [_plain(result) for result in jax.tree.leaves(inner(*arguments, **keywords))]

    def main(*arrays: Any) -> list[Any]:
        return flat(settings["unjitted"] or function, *arrays)

    inputs = [_plain(leaves[index]) for index in places]
    try:
        expected = [np.asarray(result) for result in flat(function, *map(jax.numpy.array, inputs))]
    except Exception as error:
        raise Refused(
            f"fails in JAX itself, with {cause(error)}\n"
            "Check inputs=: a list of its arguments, or a dict of its keywords."
        ) from None
    try:
        text = _lowered(jax.jit(main, keep_unused=True), inputs, example.dynamic_shapes)
    except Exception as error:
        raise Refused(f"runs, but JAX cannot lower it: {cause(error)}") from None
    return text, [np.asarray(each) for each in inputs], expected


def _lowered(main: Any, inputs: list[Any], dynamic_shapes: Any) -> Any:
    if dynamic_shapes is None:
        return main.lower(*inputs).as_text(debug_info=True)
    shapes = dynamic_shapes if isinstance(dynamic_shapes, str) else list(dynamic_shapes)
    return jax.export.export(main)(*jax.export.symbolic_args_specs(inputs, shapes)).mlir_module()


def _is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def _plain(value: Any) -> Any:
    """A random key is the integers that it holds."""
    return jax.random.key_data(value) if _is_key(value) else jax.numpy.asarray(value)


def _like(leaf: Any, array: Any) -> Any:
    return jax.random.wrap_key_data(array, impl=jax.random.key_impl(leaf)) if _is_key(leaf) else array
