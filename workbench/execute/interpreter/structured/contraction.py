"""Large contractions as matrix products, in bounded memory."""

import math
from collections.abc import Sequence

import numpy as np

from workbench.execute.interpreter.core.budget import Budget
from workbench.ir.attributes import Array

# A convolution's input is a view that repeats its elements. This many of them are copied at a time.
_COPIED_ELEMENTS = 1 << 22
_PRODUCTS_PER_STEP = 1 << 13
_PRODUCTS_AT_A_TIME = 1 << 30


def contract(left: Array, right: Array, output: Array, sizes: Sequence[int], budget: Budget) -> bool:
    """Add the sum of products to `output`. Each has an axis for each loop. False if it is no matrix product."""
    roles: dict[tuple[bool, ...], list[int]] = {}
    for loop, size in enumerate(sizes):
        role = tuple(array.shape[loop] == size for array in (left, right, output))
        roles.setdefault(role, []).append(loop)
    batch, rows, columns, inner = (
        roles.pop(role, [])
        for role in ((True, True, True), (True, False, True), (False, True, True), (True, True, False))
    )
    if roles:
        return False
    budget.foresee(math.prod(sizes) // _PRODUCTS_PER_STEP)
    pending = [(left, right, output)]
    while pending:
        parts = left, right, output = pending.pop()
        products = output.size * math.prod(left.shape[loop] for loop in inner)
        largest = max(parts, key=np.size)
        if largest.size > _COPIED_ELEMENTS or products > _PRODUCTS_AT_A_TIME:
            axis = int(np.argmax(largest.shape))
            halves = [
                np.array_split(part, 2, axis) if part.shape[axis] > 1 else [part, part] for part in parts
            ]
            pending += zip(*halves, strict=True)
            continue
        budget.spend(products // _PRODUCTS_PER_STEP + (left.size + right.size) // 128)
        product = _matrices(left, batch, rows, inner) @ _matrices(right, batch, inner, columns)
        target = output.transpose(batch + rows + columns + inner)
        target += product.reshape(target.shape)
    return True


def _matrices(array: Array, *groups: list[int]) -> Array:
    order = [loop for group in groups for loop in group]
    order += [loop for loop in range(array.ndim) if loop not in order]
    shape = [math.prod(array.shape[loop] for loop in group) for group in groups]
    return np.ascontiguousarray(array.transpose(order)).reshape(shape)
