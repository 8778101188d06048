"""Records the steps of a function in compiled code, and finds the store that wrote an element."""

import math
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.execute.executor import Call
from workbench.execute.jit import abi, watch
from workbench.execute.jit.compiler import Compiler, Unit
from workbench.execute.jit.program import FAST, UNLIMITED, WATCHED, Build
from workbench.execute.jit.taps import Notes, Tap, tappable
from workbench.execute.model import Unsupported
from workbench.execute.recording import Product, Recording, Step, is_buffer, outer_values, underlying
from workbench.ir.attributes import Array
from workbench.ir.tree import Block, Op, Value

#: More would take longer to compile than the answer is worth.
_MOST_TAPS = 4000
#: The copies of buffers may take this part of the memory limit.
_MEMORY_SHARE = 8
_ONLY_READ = ("load", "transfer_read", "gather", "dim", "dealloc", "return", "yield")


class Tracer:
    """For the last call of `function` in one run of a stage. Its methods raise Unsupported.

    Only the steps whose ids are `wanted` get their values. Each method runs the code again.
    """

    def __init__(self, compiler: Compiler, call: Call, function: Op, wanted: Set[int]) -> None:
        self._compiler, self.call, self._function = compiler, call, function
        #: The work of all runs so far.
        self.steps = 0
        self._taps: dict[tuple[Op, Value], int] = {}
        #: Where the buffer of each tap was at each time, in the runs that watch.
        self._addresses: dict[tuple[int, int], int] = {}
        self._numbers: dict[Product, int] = {}
        self._outputs = {op: _outputs(op) for op in function.children()}
        looping = _blocks_in_cycles(function)
        for op, values in self._outputs.items():
            is_exit = op.name.endswith("return")
            for value in values if is_exit or op.id in wanted else ():
                port = tappable(value)
                # A copy on each trip would take for ever.
                if port and not (port.in_memory and op.block in looping) and self._owner(value):
                    self._taps[op, value] = len(self._taps)
        taps = tuple(Tap((self._owner(value) or op).id, value.index, op.id) for op, value in self._taps)
        self._unit = replace(Unit.of(call.ir, [call.signature.entry], call.options), taps=taps)

    def _owner(self, value: Value) -> Op | None:
        if isinstance(value.owner, Op):
            return value.owner
        return self._function if value.owner is self._function.regions[0].blocks[0] else None

    def record(self, fill: int, other_fill: int | None = None, varies: bool = False) -> Recording:
        """Elements that change with `other_fill` are undefined. It is tried if one looks fresh, or the run `varies`."""
        arrays = self._arrays(fill)
        varies = varies or any(_has_fresh_element(each, fill) for each in arrays.values())
        others = self._arrays(other_fill) if varies and other_fill is not None else {}
        recording = Recording()
        latest: dict[Value, Product] = {}
        at_exit = {
            value: n for (op, value), n in self._taps.items() if op.name.endswith("return") and n in arrays
        }
        last_step = {
            value: op
            for op, values in self._outputs.items()
            if not op.name.endswith("return")
            for value in values
        }
        for order, (op, values) in enumerate(self._outputs.items()):
            inputs = [latest.get(underlying(value)) for value in outer_values(op)]
            step = recording.steps[op] = Step(op, order, inputs)
            for value in () if op.name.endswith("return") else values:
                number = at_exit.get(value, -1) if last_step[value] is op else -1
                number = self._taps.get((op, value), number)
                array = arrays.get(number)
                latest[value] = Product(step, array, _differences(array, others.get(number)), value=value)
                self._numbers[latest[value]] = number
                step.products.append(latest[value])
        recording.final = [latest.get(value) for value in _buffer_arguments(self._function)]
        return recording

    def locate(self, product: Product, index: tuple[int, ...], fill: int) -> tuple[int, int] | None:
        """The address of an element of a recorded buffer or tensor, and the time at which it was recorded."""
        tap = self._run(WATCHED, fill, watch.header(0, UNLIMITED))[0]["taps"].get(self._numbers[product])
        return tap and (
            tap["address"] + sum(map(math.prod, zip(index, tap["strides"], strict=True))),
            tap["time"],
        )

    def last_write(self, address: int, until: int, fill: int, first: bool = False) -> watch.Write | None:
        """The last store to a byte, or the `first`, up to a time."""
        reply, notes = self._run(WATCHED, fill, watch.header(address, until, first))
        return watch.last_write(reply["notes"], notes)

    def _arrays(self, fill: int) -> dict[int, Array]:
        room = (self.call.options.limits.memory_mb << 20) // _MEMORY_SHARE
        reply, notes = self._run(FAST, fill, room=room)
        arrays = {}
        for (_, value), number in self._taps.items():
            port, tap = tappable(value), reply["taps"].pop(number, None)
            assert port
            if tap and tap["data"] is not None:
                arrays[number] = abi.array_of(tap["data"], port).reshape(tap["shape"])
            elif number in notes.values:
                offset, layout = notes.values[number]
                if reply["notes"][offset + layout.stride]:
                    arrays[number] = abi.decode(reply["notes"][offset : offset + layout.size], layout, port)
        return arrays

    def _run(
        self, build: Build, fill: int, header: bytes = b"", room: int = 0
    ) -> tuple[dict[str, Any], Notes]:
        if len(self._taps) > _MOST_TAPS:
            raise Unsupported("the pass changed too many ops to record them all", obstacle="memory")
        options = replace(self.call.options, fill=fill, threads=1)
        with self._compiler.program(self._unit, build, options) as program:
            reply = program.probe(self.call.signature, self.call.arguments, options, header, room)
        self.steps += reply.get("steps", 0)
        if reply["stop"]["kind"] != "enough":
            raise Unsupported("the code does not run to its end while it is traced", obstacle="failure")
        for number, tap in reply["taps"].items() if build.watched else ():
            if self._addresses.setdefault((number, tap["time"]), tap["address"]) != tap["address"]:
                raise Unsupported("its buffers lie elsewhere in each run", obstacle="failure")
        return reply, program.notes


def _buffer_arguments(function: Op) -> list[Value]:
    return [value for value in function.regions[0].blocks[0].arguments if is_buffer(value)]


def _outputs(op: Op) -> list[Value]:
    """Its results, and the buffers that it may write. For a return, what the caller gets."""
    if op.name.endswith("return") and op.parent:
        return list(dict.fromkeys([*map(underlying, op.operands), *_buffer_arguments(op.parent)]))
    has_content = op.regions or "call" in op.name or "global" in op.name
    results = [value for value in op.results if has_content or not is_buffer(value)]
    outer = set(map(underlying, outer_values(op)))
    written = (underlying(value) for inner in op.walk() for value in _may_write(inner))
    return [*results, *dict.fromkeys(value for value in written if value in outer)]


def _may_write(op: Op) -> Iterator[Value]:
    is_view = op.dialect == "memref" and op.results and not op.regions and "atomic" not in op.name
    if not is_view and not op.name.endswith(_ONLY_READ):
        skipped = len(op.operands) - 1 if op.name == "memref.copy" else _linalg_inputs(op)
        yield from filter(is_buffer, op.operands[skipped:])


def _linalg_inputs(op: Op) -> int:
    segments = op.attributes.get("operandSegmentSizes", "") if op.dialect == "linalg" else ""
    return int(segments.partition(": ")[2].partition(",")[0]) if "," in segments else 0


def _blocks_in_cycles(function: Op) -> set[Block]:
    """And a few more: all that stand between a backward jump and its target."""
    blocks = function.regions[0].blocks
    places = {block: place for place, block in enumerate(blocks)}
    return {
        between
        for place, block in enumerate(blocks)
        for op in block.ops[-1:]
        for target in op.successors
        for between in blocks[places[target] : place + 1]
    }


def _has_fresh_element(array: Array, fill: int) -> bool:
    word = np.dtype(f"u{min(array.itemsize, 8)}")
    return bool((array.reshape(-1).view(word) == np.full(word.itemsize, fill, np.uint8).view(word)).any())


def _differences(array: Array | None, other: Array | None) -> Array | None:
    if array is None or other is None or array.shape != other.shape:
        return None
    bits = f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}"
    differs = np.asarray(array.view(bits) != other.view(bits))
    return differs if differs.any() else None
