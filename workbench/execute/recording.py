"""Records the values of an interpreted run: those of every step of a function, or those of one op."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from workbench.execute.interpreter import Listener, Seen
from workbench.ir.attributes import Array
from workbench.ir.tree import Op, Value

MAX_RECORDED_BYTES = 2 << 30
#: Steps beyond one for each op. In a function made of branches, each trip of each loop adds its own.
MAX_REPEATED_STEPS = 2000


class TooMuchToRecord(Exception):
    """Ends the run."""


@dataclass(frozen=True, eq=False)
class Product:
    """A result of an op, or a buffer as an op left it."""

    step: "Step"
    #: None if it was not recorded.
    array: Array | None
    #: Which elements nothing has defined, if any.
    undefined: Array | None = None
    #: For a buffer: the op that last wrote each element.
    writers: Array | None = None
    #: The result, or the buffer.
    value: Value | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """The last execution of an op that stands directly in the function."""

    op: Op
    order: int
    #: For each value that it takes from outside, what that was. None for an argument of the function.
    inputs: list[Product | None]
    products: list[Product] = field(default_factory=list)


class Recording:
    """One call of a function, step by step."""

    def __init__(self) -> None:
        self.steps: dict[Op, Step] = {}
        #: What the function's buffer arguments hold at the end. None for one that it does not write.
        self.final: list[Product | None] = []


def is_buffer(value: Value) -> bool:
    return value.type.startswith("memref<")


def underlying(value: Value) -> Value:
    """The buffer that a view is of. Any other value stands for itself."""
    while isinstance(op := value.owner, Op) and op.operands and not op.regions and is_buffer(op.operands[0]):
        if op.dialect != "memref" or "alloc" in op.name or not is_buffer(value):
            break
        value = op.operands[0]
    return value


def outer_values(op: Op) -> list[Value]:
    """Its operands, then what its regions take from outside."""
    inside = set(op.walk())
    used = dict.fromkeys(value for inner in op.walk() if inner is not op for value in inner.operands)
    definers = {
        value: value.owner if isinstance(value.owner, Op) else value.owner and value.owner.parent
        for value in used
    }
    return [*op.operands, *(value for value in used if definers[value] not in inside)]


class StepRecorder(Recording, Listener):
    track_writers = True

    def __init__(self, function: Op) -> None:
        super().__init__()
        self.function = function
        self._arguments = [value for value in function.regions[0].blocks[0].arguments if is_buffer(value)]
        self._buffers: dict[Value, Seen] = {}
        self._latest: dict[Value, Product] = {}
        self._earlier: dict[Value, bytes] = {}
        self._outer: dict[Op, list[Value]] = {}
        self._count = self._bytes = 0

    def wants(self, op: Op) -> bool:
        return op.parent is self.function or any(value in self._arguments for value in op.operands)

    def before(self, op: Op, operands: Sequence[Seen]) -> None:
        for value, seen in zip(op.operands, operands, strict=True):
            if value in self._arguments and value not in self._buffers:
                self._remember(value, seen)

    def after(self, op: Op, operands: Sequence[Seen], results: Sequence[Seen]) -> None:
        if op.parent is not self.function:
            return
        step = self._begin(op)
        for value, seen in zip(op.results, results, strict=True):
            if seen.is_buffer and underlying(value) is value:
                self._remember(value, seen)
            if not seen.is_buffer or op.regions or "call" in op.name or "global" in op.name:
                self._produce(step, value, seen)
        for value in dict.fromkeys(underlying(value) for value in self._outer[op] if is_buffer(value)):
            buffer = self._buffers.get(value)
            if buffer and (content := _content(buffer)) != self._earlier[value]:
                self._earlier[value] = content
                self._produce(step, value, buffer)

    def finished(self, results: Sequence[Seen], buffers: dict[int, Seen]) -> None:
        for op in self.function.children():
            if op.name.endswith("return"):
                self._begin(op)
        # A kernel without parameters asks for the buffers that it is bound to.
        bound = [
            value
            for value in self._buffers
            if isinstance(value.owner, Op) and "binding" in value.owner.attributes
        ]
        self.final = [self._latest.get(value) for value in self._arguments or bound]

    def _begin(self, op: Op) -> Step:
        if op not in self._outer:
            self._outer[op] = outer_values(op)
        self._count += 1
        if self._count > len(self._outer) + MAX_REPEATED_STEPS or self._bytes > MAX_RECORDED_BYTES:
            raise TooMuchToRecord
        self.steps[op] = Step(op, self._count, [self._latest.get(underlying(v)) for v in self._outer[op]])
        return self.steps[op]

    def _remember(self, value: Value, seen: Seen) -> None:
        self._buffers[value], self._earlier[value] = seen, _content(seen)

    def _produce(self, step: Step, value: Value, seen: Seen) -> None:
        array = seen.array()
        if array is not None:
            self._bytes += array.nbytes * (4 if seen.is_buffer else 1)
            kept = array.copy() if seen.is_buffer else array
            step.products.append(Product(step, kept, seen.undefined(), seen.writers(), value))
            self._latest[value] = step.products[-1]


def _content(buffer: Seen) -> bytes:
    """A digest of its bytes, and of which are defined."""
    digest = hashlib.sha1(usedforsecurity=False)
    for array in (buffer.array(), buffer.undefined()):
        digest.update(b"" if array is None else array.tobytes())
    return digest.digest()


class ValueRecorder(Listener):
    """The results of one op when it last ran. For an op without results, its buffers, the written ones first."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.arrays: tuple[Array, ...] | None = None
        #: For each of them, which elements nothing has defined, if any.
        self.undefined: tuple[Array | None, ...] = ()
        self._inside = set() if op.results else set(op.walk())
        self._wanted = [value for value in outer_values(op) if is_buffer(value)]
        self._buffers: dict[Value, Seen] = {}
        self._at_first: dict[Value, bytes] = {}
        #: Buffers among its results are shown as they are when their last user has run.
        self._result_buffers: Sequence[Seen] = ()

    def wants(self, op: Op) -> bool:
        uses_buffer = any(is_buffer(value) for value in op.operands)
        return op is self.op or (uses_buffer and (op in self._inside or "dealloc" in op.name))

    def before(self, op: Op, operands: Sequence[Seen]) -> None:
        if op in self._inside:
            for value, seen in zip(op.operands, operands, strict=True):
                if value in self._wanted:
                    self._buffers[value] = seen
                    if value not in self._at_first:
                        self._at_first[value] = _content(seen)
        if "dealloc" in op.name:
            self._keep(self._result_buffers)

    def after(self, op: Op, operands: Sequence[Seen], results: Sequence[Seen]) -> None:
        if op is self.op:
            used = [value for value in dict.fromkeys(self._wanted) if value in self._buffers]
            used.sort(key=lambda value: _content(self._buffers[value]) == self._at_first[value])
            self._keep(results or [self._buffers[value] for value in used] or operands)
            self._result_buffers = results if any(seen.is_buffer for seen in results) else ()

    def finished(self, results: Sequence[Seen], buffers: dict[int, Seen]) -> None:
        self._keep(self._result_buffers)

    def _keep(self, values: Sequence[Seen]) -> None:
        arrays = [seen.array() for seen in values]
        if arrays and all(array is not None for array in arrays):
            self.arrays = tuple(array.copy() for array in arrays if array is not None)
            self.undefined = tuple(seen.undefined() for seen in values)
