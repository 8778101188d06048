"""Three passes with one fault each. They run in a worker, which supplies `ir`."""

import os
from typing import Any

ir: Any = globals().get("ir")


def find(module: Any, name: str) -> list[Any]:
    found = []

    def visit(op: Any) -> Any:
        if op.name == name:
            found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def lower_maximum(module: Any) -> None:
    """Dies, as a failed assertion would, on an op that it has no pattern for."""
    if find(module, "arith.maximumf"):
        os.abort()


def commute_matmul(module: Any) -> None:
    """Swaps the factors of a matmul, whose shapes then do not fit."""
    for matmul in find(module, "linalg.matmul"):
        left, right = matmul.operands[0], matmul.operands[1]
        matmul.operands[0], matmul.operands[1] = right, left


def peel_first_trip(module: Any) -> None:
    """Starts the innermost loop one trip later, and forgets to emit that trip."""
    loop = find(module, "scf.for")[0]
    loop.operands[0] = loop.operands[2]
