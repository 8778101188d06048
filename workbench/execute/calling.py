"""Follows the entry's signature through a trace, so that the runs of all stages line up with stage 0's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from workbench.execute.model import Ownership, Run, Unsupported
from workbench.execute.ports import launcher_of
from workbench.execute.repacking import is_repacked, packed, unpacked
from workbench.execute.signature import Port, Signature, declared_types, functions, port_of
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Block, Op, Value
from workbench.ir.types import integer_width, is_float

#: More ways than this to line two signatures up count as ambiguous.
_MAX_ALIGNMENTS = 200
#: The operand whose buffer an op's result takes over, if it is bufferized in place.
_DESTINATION = {
    "memref.cast": 0,
    "tensor.cast": 0,
    "bufferization.to_tensor": 0,
    "bufferization.to_buffer": 0,
    "bufferization.to_memref": 0,
    "tensor.insert": 1,
    "tensor.insert_slice": 1,
    "vector.transfer_write": 1,
    "bufferization.materialize_in_destination": 1,
}


@dataclass(frozen=True)
class Slot:
    """A parameter or result at some stage, and the input or result of stage 0 that it carries."""

    is_result: bool
    index: int
    #: Its last builtin type: the LLVM dialect no longer says what a pointer points to.
    port: Port
    #: Its types before and after each pass that gave the same values another shape.
    repackings: tuple[tuple[Port, Port], ...] = ()

    def with_port(self, port: Port) -> "Slot":
        repackings = ((self.port, port),) if is_repacked(self.port, port) else ()
        return replace(self, port=port, repackings=self.repackings + repackings)

    def packed(self, value: Array) -> Array:
        for old, new in self.repackings:
            value = packed(value, old, new)
        return value

    def unpacked(self, value: Array) -> Array:
        for old, new in reversed(self.repackings):
            value = unpacked(value, old, new)
        return value


@dataclass(frozen=True)
class Convention:
    """How to call the entry at one stage."""

    original: Signature
    parameters: tuple[Slot, ...]
    results: tuple[Slot, ...]
    #: The results that were dropped, each with the input that holds it.
    aliases: Mapping[int, int] = field(default_factory=dict)
    #: The last stage without out-parameters, which knows their dynamic sizes.
    sizing_stage: int | None = None

    @classmethod
    def first(cls, signature: Signature) -> "Convention":
        parameters = tuple(Slot(False, index, port) for index, port in enumerate(signature.inputs))
        return cls(
            signature, parameters, tuple(Slot(True, i, port) for i, port in enumerate(signature.results))
        )

    @property
    def signature(self) -> Signature:
        inputs, results = (tuple(slot.port for slot in slots) for slots in (self.parameters, self.results))
        return replace(self.original, inputs=inputs, results=results)

    @property
    def needs_sizes(self) -> bool:
        return any(s.is_result and (None in s.port.shape or not s.port.ranked) for s in self.parameters)

    def arguments(self, inputs: Sequence[Array], earlier_results: Sequence[Array], fill: int) -> list[Array]:
        """The stage's own arguments. An out-parameter is fresh memory."""
        arguments = []
        for slot in self.parameters:
            port = slot.port
            if slot.is_result:
                shape = earlier_results[slot.index].shape if earlier_results else port.shape
                value = np.empty(tuple(size or 0 for size in shape), port.dtype)
                value.reshape(-1).view(np.uint8)[:] = fill & 1 if port.element == "i1" else fill
            else:
                given = slot.packed(inputs[slot.index])
                value = _retyped(given, port)
                exact = value.dtype.kind not in "iub" or np.array_equal(value.astype(given.dtype), given)
                if not port.admits(value.shape) or not exact:
                    raise Unsupported(
                        f"input {slot.index} has become {port.type}, which its value does not fit"
                    )
            arguments.append(value)
        return arguments

    def translate(self, run: Run, inputs: Sequence[Array], widened: bool = False) -> Run:
        """A run of the stage's own function, in the terms of stage 0. A `widened` run keeps its float types."""

        def restored(value: Array, port: Port) -> Array:
            return value if widened and not integer_width(port.element) else _retyped(value, port)

        owners = dict.fromkeys(range(len(self.original.results)), None) | {
            slot.index: self._owner(owner) for slot, owner in zip(self.results, run.ownership, strict=False)
        }
        owners |= {slot.index: Ownership("out-parameter") for slot in self.parameters if slot.is_result}
        owners |= {
            result: Ownership("argument", index)
            for result, index in self.aliases.items()
            if self.original.results[result].in_memory
        }
        if run.status != "ok":
            return replace(
                run,
                results=(),
                buffers={},
                state={},
                ownership=tuple(owners.values()) if run.ownership else (),
            )
        final = dict(enumerate(inputs))
        results = {
            slot.index: slot.unpacked(value) for slot, value in zip(self.results, run.results, strict=True)
        }
        for position, value in run.buffers.items():
            slot = self.parameters[position]
            (results if slot.is_result else final)[slot.index] = slot.unpacked(value)
        results |= {result: final[index] for result, index in self.aliases.items()}
        return replace(
            run,
            results=tuple(restored(results[index], port) for index, port in enumerate(self.original.results)),
            buffers={
                index: restored(final[index], port)
                for index, port in enumerate(self.original.inputs)
                if port.kind == "memref"
            },
            ownership=tuple(owners.values()),
        )

    def _owner(self, owner: Ownership | None) -> Ownership | None:
        if owner is None or owner.index is None:
            return owner
        slot = (self.parameters if owner.kind == "argument" else self.results)[owner.index]
        return Ownership("result" if slot.is_result else "argument", slot.index)


def _retyped(value: Array, port: Port) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(value).astype(port.dtype, copy=False)


def follow(convention: Convention, before: Snapshot, after: Snapshot, stage_before: int) -> Convention:
    """The convention after one pass. Raises Unsupported unless there is exactly one way to read the change."""
    entry = convention.original.entry
    if after is before or ((heading := _heading(after, entry)) and heading == _heading(before, entry)):
        return convention
    old, new = (functions(ir.tree).get(entry) if ir.tree else None for ir in (before, after))
    if after.tree is None or (new and new.dialect == "llvm"):
        return convention  # Checked against the lowered function, when it is compiled.
    if new is None:
        raise Unsupported(f"the function @{entry} is gone")
    if old and launcher_of(old) and launcher_of(new):
        return convention  # It gets the same buffers, however it now views them.
    parameters, results = ([port_of(text) for text in types] for types in declared_types(new))
    if None in (*parameters, *results):
        raise Unsupported(f"the signature of @{entry} has a type that no array can stand for", new.id)
    change = _Change(convention, old, [p for p in parameters if p], [p for p in results if p])
    readings = list(islice(change.readings(), _MAX_ALIGNMENTS))
    most = max((len(reading.parameters) - _out_count(reading) for reading in readings), default=0)
    best = [reading for reading in readings if len(reading.parameters) - _out_count(reading) == most]
    if not best or len(readings) == _MAX_ALIGNMENTS or any(not change.same(best[0], other) for other in best):
        raise Unsupported(
            f"the signature {convention.signature} became {new.attributes['function_type']}, and "
            f"{'more than one' if best else 'no known'} convention explains that",
            new.id,
        )
    first_outs = convention.sizing_stage is None and _out_count(best[0])
    return replace(best[0], sizing_stage=stage_before) if first_outs else best[0]


def _out_count(convention: Convention) -> int:
    return sum(slot.is_result for slot in convention.parameters)


def _heading(ir: Snapshot, entry: str) -> str | None:
    """The line that defines the entry. Comparing these spares the op trees of most stages."""
    found = re.findall(rf"func (?:\w+ )*@{re.escape(entry)}\(.*", ir.text)
    return found[0] if len(found) == 1 else None


class _Change:
    def __init__(
        self, old: Convention, function: Op | None, parameters: list[Port], results: list[Port]
    ) -> None:
        self.old, self.function, self.parameters, self.results = old, function, parameters, results
        #: With as many parameters and results as before, a pass may also have changed their width.
        self.in_place = (len(parameters), len(results)) == (len(old.parameters), len(old.results))
        self.unused: set[int] = set()
        arguments = function.regions[0].blocks[0].arguments if function else []
        if function and len(arguments) == len(old.parameters):
            used = {value for op in function.walk() for value in op.operands}
            self.unused = {position for position, value in enumerate(arguments) if value not in used}

    def same(self, one: Convention, other: Convention) -> bool:
        """Which unused input a parameter gets makes no difference."""
        idle = {self.old.parameters[position].index for position in self.unused}

        def key(convention: Convention) -> object:
            parameters = [s if s.is_result or s.index not in idle else None for s in convention.parameters]
            return parameters, convention.results, convention.aliases

        return key(one) == key(other)

    def readings(self) -> Iterator[Convention]:
        old = self.old
        equivalents = {place: self._equivalent(place) for place in range(len(old.results))}
        droppable = {place for place, index in equivalents.items() if index is not None}
        buffers = {place for place, slot in enumerate(old.results) if slot.port.in_memory}
        for kept in self._alignments(old.results, self.results, range(len(old.results)), buffers | droppable):
            gone = [place for place in range(len(old.results)) if place not in kept]
            for count in range(min(len(gone), len(self.parameters)) + 1):
                split = len(self.parameters) - count
                for outs in self._alignments(old.results, self.parameters[split:], gone, droppable):
                    dropped = {old.results[p].index: equivalents[p] or 0 for p in gone if p not in outs}
                    places = range(len(old.parameters))
                    removable = {p for p in self.unused if not old.parameters[p].is_result}
                    for stay in self._alignments(old.parameters, self.parameters[:split], places, removable):
                        slots = [old.parameters[p] for p in stay] + [old.results[p] for p in outs]
                        yield replace(
                            old,
                            parameters=_with_ports(slots, self.parameters),
                            results=_with_ports([old.results[p] for p in kept], self.results),
                            aliases={**old.aliases, **dropped},
                        )

    def _alignments(
        self, slots: Sequence[Slot], ports: Sequence[Port], places: Sequence[int], optional: set[int]
    ) -> Iterator[tuple[int, ...]]:
        """Each choice of `places`, in order, whose slots can have become `ports`. Only `optional` ones may go."""
        pending: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        for _ in range(_MAX_ALIGNMENTS * (len(places) + 1) ** 2):
            if not pending:
                return
            at, chosen = pending.pop()
            if at == len(places) and len(chosen) == len(ports):
                yield chosen
            elif len(places) - at >= max(1, len(ports) - len(chosen)):
                if places[at] in optional:
                    pending.append((at + 1, chosen))
                if len(chosen) < len(ports) and self._became(slots[places[at]].port, ports[len(chosen)]):
                    pending.append((at + 1, (*chosen, places[at])))
        raise Unsupported(f"the signature of @{self.old.original.entry} changed in too many ways to follow")

    def _became(self, old: Port, new: Port) -> bool:
        if self.in_place and is_repacked(old, new):
            return True
        if (old.kind != new.kind and not (old.in_memory and new.in_memory)) or (
            old.ranked and not new.admits(old.shape)
        ):
            return False
        widths = integer_width(old.element), integer_width(new.element)
        if old.element == new.element or (widths[0] and widths[0] == widths[1]):
            return True
        return self.in_place and (all(widths) or (is_float(old.element) and is_float(new.element)))

    def _equivalent(self, place: int) -> int | None:
        """The input whose buffer held a result, or would once tensors are buffers."""
        if not self.function:
            return None
        entry = self.function.regions[0].blocks[0]
        returns = [b.ops[-1] for b in self.function.regions[0].blocks if b.ops[-1].name.endswith("return")]
        roots = {_root(op.operands[place]) for op in returns if place < len(op.operands)}
        root = roots.pop() if len(roots) == 1 else None
        if root is None or root.owner is not entry or self.old.parameters[root.index].is_result:
            return None
        return self.old.parameters[root.index].index


def _with_ports(slots: Sequence[Slot], ports: Sequence[Port]) -> tuple[Slot, ...]:
    return tuple(slot.with_port(port) for slot, port in zip(slots, ports, strict=True))


def _root(value: Value) -> Value:
    """Go back through casts, destinations and loops."""
    while not isinstance(value.owner, Block) and (op := value.owner):
        if op.name in _DESTINATION:
            value = op.operands[_DESTINATION[op.name]]
        elif op.name in ("linalg.pack", "linalg.unpack", "tensor.pack", "tensor.unpack"):
            value = op.operands[1]
        elif op.dialect == "linalg" or op.name in ("scf.for", "affine.for", "scf.forall"):
            value = op.operands[value.index - len(op.results)]
        else:
            break
    return value
