"""Running a region of scalar ops for many points at once."""

from collections.abc import Sequence

import numpy as np

from workbench.execute.interpreter.core.engine import RULES, TERMINATORS, Body, Frame, Scope
from workbench.execute.interpreter.values.model import MARK, Scalar, Tensor, as_tensor, marked
from workbench.ir.attributes import Array
from workbench.ir.tree import Block, Op
from workbench.ir.types import shaped


def runs_in_lanes(block: Block) -> bool:
    return all(
        op.name in TERMINATORS
        or (
            op.name in RULES
            and RULES[op.name].lanewise
            and not any(_has_no_lanes(it.type) for it in op.results)
        )
        for op in block.ops
    )


def _has_no_lanes(type_: str) -> bool:
    return bool(shaped(type_)) or type_.startswith("!llvm.")


def quiet_body(op: Op, scope: Scope) -> Body:
    """The region of an op, of whose values a listener hears nothing."""
    scope.quiet.add(op)
    return scope.body(op.regions[0])


def tabulate(op: Op, body: Body, frame: Frame, element: Scalar, where: Array) -> Tensor:
    """What a region that takes indices yields at each set element of `where`, in one row."""
    indices: Sequence[Array] = list(np.argwhere(where).T)
    count = int(np.count_nonzero(where))
    if count and runs_in_lanes(op.regions[0].blocks[0]):
        (lanes,) = body.run(frame, [Tensor(index) for index in indices])
        return as_tensor(lanes, element).spread((count,))
    data, marks = np.zeros(count, element.dtype), np.zeros(count, MARK)
    for at in range(count):
        value = as_tensor(body.run(frame, [index.item(at) for index in indices])[0], element)
        data[at], marks[at] = value.data[()], value.all_marks()
    return marked(data, marks)
