"""Parallel loops whose iterations go to processors that each run the whole function around the loop."""

from collections.abc import Callable, Iterable, Iterator

from workbench import packs
from workbench.execute.interpreter.core.engine import Frame, Scope
from workbench.execute.interpreter.memory.buffers import Buffer, MemRef
from workbench.ir.tree import Op

Point = tuple[int, ...]
_MAPPINGS: set[str] = set()


def register_distribution(mapping: str) -> None:
    """Declare an attribute, such as "#my.core", by which an scf.forall is mapped to such processors.

    Each iteration then has its own copy of the buffers that the function allocated before the loop.
    """
    _MAPPINGS.add(mapping)


def distributed(op: Op, scope: Scope) -> Callable[[Frame, Iterable[Point], list[int]], Iterable[Point]]:
    """From the iterations of `op` and their grid to those that run. Each finds its own buffers as the loop did."""
    mapping = op.attributes.get("mapping", "")
    packs.load(mapping.lstrip("[#").partition(".")[0])
    if not any(name in mapping for name in _MAPPINGS):
        return lambda frame, points, grid: points
    around = set(op.ancestors())
    used = dict.fromkeys(value for inner in op.walk() for value in inner.operands)
    values = scope.getter([value for value in used if value in scope.slots])

    def is_own(buffer: Buffer) -> bool:
        made = buffer.allocation
        return made.storage in ("stack", "heap") and made.op is not None and made.op.parent in around

    def iterations(frame: Frame, points: Iterable[Point], grid: list[int]) -> Iterator[Point]:
        buffers = {each.buffer for each in values(frame) if type(each) is MemRef and is_own(each.buffer)}
        before = [(buffer, buffer.data.copy(), buffer.marks.copy()) for buffer in buffers]
        running = scope.machine.workgroups(grid, racing=True)
        for point in (point for number, point in enumerate(points) if number in running):
            for buffer, data, marks in before:
                if not buffer.allocation.freed:
                    buffer.data[...], buffer.marks[...] = data, marks
                    buffer.reads = buffer.writes = None
            yield point

    return iterations
