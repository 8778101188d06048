"""Records the dispatches of one run of a program, with the tensors that each gets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from workbench.dialects.iree.launch import Launch, Subspan
from workbench.dialects.iree.layouts import Layout
from workbench.dialects.iree.storage import BYTE
from workbench.extend import Array, Listener, Op, Unsupported, numbers, undefined


@dataclass(frozen=True)
class Operand:
    """A tensor in a binding."""

    binding: int
    offset: int
    layout: Layout
    is_input: bool
    is_output: bool


@dataclass(frozen=True)
class Dispatched:
    export: Op
    #: As the dispatching op refers to the export.
    reference: str
    workload: tuple[int, ...]
    constants: tuple[int, ...]
    #: The size of each binding, and whether it is writable.
    bindings: tuple[tuple[int, bool], ...]
    operands: tuple[Operand, ...]


class Recorder(Listener):
    """A dispatch that cannot run does not end a recorded run: the later ones can still be judged."""

    def __init__(self) -> None:
        #: Each distinct dispatch with its first inputs. None where they come from one that could not run.
        self.calls: dict[Dispatched, tuple[Array, ...] | None] = {}

    def wants(self, op: Op) -> bool:
        return False


@contextmanager
def recorded(launch: Launch, export: Op, workload: Sequence[int]) -> Iterator[None]:
    machine = launch.machine
    if not isinstance(recorder := machine.listener, Recorder):
        yield
        return
    try:
        yield
    except Unsupported:
        unknown = undefined((), BYTE, machine.origins.uncertain(launch.op, "could not run"))
        for subspan in launch.subspans.values():
            if subspan.access != "readonly":
                subspan.window.resource.fill(unknown, BYTE)
    subspans = list(launch.subspans.values())
    operands = tuple(_operand(launch, subspan) for subspan in subspans)
    if any(operand.is_output for operand in operands):
        bindings = tuple((binding.resource.size, binding.writable) for binding in launch.bindings)
        constants, reference = tuple(numbers(launch.constants or ())), launch.op.attributes["entry_points"]
        inputs = [
            _content(launch, each)
            for each, operand in zip(subspans, operands, strict=True)
            if operand.is_input
        ]
        recorder.calls.setdefault(
            Dispatched(export, reference, tuple(workload), constants, bindings, operands),
            None if any(array is None for array in inputs) else tuple(a for a in inputs if a is not None),
        )


def _operand(launch: Launch, subspan: Subspan) -> Operand:
    """An output that the dispatch writes only in part is an input too, so that the rest of it is defined."""
    number = next(at for at, binding in enumerate(launch.bindings) if binding is subspan.binding)
    is_input = subspan.access != "writeonly" or bool(subspan.window.memref.buffer.marks.any())
    return Operand(number, subspan.offset, subspan.layout, is_input, subspan.access != "readonly")


def _content(launch: Launch, subspan: Subspan) -> Array | None:
    tensor = subspan.layout.unpacked(subspan.window.before)
    marks = tensor.all_marks()
    if (marks != 0).sum() != launch.machine.origins.are("uninitialised", marks).sum():
        return None
    return np.where(marks, np.zeros((), tensor.data.dtype), tensor.data)
