"""Moves the results of chosen ops by a few rounding steps, to show how far rounding can move an output."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.execute.arithmetic import nudged, nudges, type_epsilon
from workbench.execute.executor import Nudge
from workbench.execute.interpreter.values.model import Tensor
from workbench.ir.tree import Op


class Nudger:
    def __init__(self, nudge: Nudge) -> None:
        self._ops, self._absolute = frozenset(nudge.ops), frozenset(nudge.absolute)
        self._random = np.random.default_rng(nudge.seed)

    def applied(
        self, op: Op, step: Callable[[list[Any]], Any], first_slot: int
    ) -> Callable[[list[Any]], Any]:
        spacing = type_epsilon(op.results[0].type) if op.id in self._ops and op.results else 0
        if not spacing:
            return step
        random = self._random
        factors = itertools.cycle(nudges(random, spacing, 31).tolist())
        shift = float(random.choice([-spacing, spacing])) if op.id in self._absolute else 0

        def moved(frame: list[Any]) -> None:
            step(frame)
            value = frame[first_slot]
            if type(value) is Tensor:
                data = nudged(value.data, random, spacing)
                data = np.asarray(data + shift, data.dtype) if shift else data
                frame[first_slot] = Tensor(data, value.marks)
            elif isinstance(value, float | complex):
                frame[first_slot] = value * next(factors) + shift if shift else value * next(factors)

        return moved
