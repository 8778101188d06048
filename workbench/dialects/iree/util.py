"""The util dialect: functions, globals and their initializers, and arithmetic on sizes."""

import re
from typing import Any

import numpy as np

from workbench.dialects.iree.rules import Site, opaque, passes_through, rule
from workbench.dialects.iree.storage import BYTE, Resource, bytes_for
from workbench.extend import (
    Faulted,
    Machine,
    Op,
    Tensor,
    Unsupported,
    call,
    constant,
    from_array,
    integer_width,
    is_float,
    items,
    register_call,
    register_function,
    register_terminator,
    run_state,
    scalar_of,
    shaped,
)

_BOUND = re.compile(r"(umin|umax|udiv) = (\d+)")
_COMPOSITE = re.compile(r"#util\.composite<(\d+)xi8, (\[.*\])>", re.S)
_ZEROS = re.compile(r"#util\.byte_pattern<0> : (.*)", re.S)
_INITIALISED = "util.initializer"

register_function("util.func", honours=("tied_operands", "inlining_policy"))
register_function("util.initializer")
register_call("util.call", honours=("tied_operands",))
register_terminator("util.return")
passes_through("util.optimization_barrier")
passes_through("util.numeric.optional_narrow", "semantic_type min_value max_value")
opaque("util.null")


def value_of(machine: Machine, attribute: str, type_: str) -> Any:
    """A constant as a value of the program."""
    if zeros := _ZEROS.fullmatch(attribute):
        attribute = f"dense<0> : {zeros[1]}"
    if attribute.startswith("#"):
        raise Unsupported(f"takes its value from {attribute[:60]}, which the interpreter does not know")
    return from_array(machine, constant(attribute, machine.ir.constants), type_, "a constant")


def resource_of(machine: Machine, op: Op, attribute: str, size: int | None = None) -> Resource:
    """The bytes of a constant, or of the several that a composite joins."""
    composite = _COMPOSITE.fullmatch(attribute)
    texts = [text for text in items(composite[2]) if text] if composite else [attribute]
    types = [text.rpartition(" : ")[2] for text in texts]
    if not all(map(shaped, types)):
        raise Unsupported(f"takes its bytes from {attribute[:60]}, which the interpreter does not know")
    parts = [
        (value_of(machine, text, type_), machine.element(type_))
        for text, type_ in zip(texts, types, strict=True)
    ]
    lengths = [bytes_for(tensor.data.size, element) for tensor, element in parts]
    resource, offset = Resource.new(machine, op, sum(lengths) if size is None else size), 0
    for (tensor, element), length in zip(parts, lengths, strict=True):
        resource.write(tensor, element, offset)
        offset += length
    if offset < resource.size:
        resource.range(offset, resource.size - offset).fill(Tensor(np.zeros((), BYTE.dtype)), BYTE)
    return resource


def _globals(site: Site) -> tuple[dict[Any, Any], Op]:
    """The values of the globals, once the initializers have run; and the global that the op names."""
    machine, values = site.machine, run_state(site.machine)
    definition = machine.symbol(site.op, site["global"])
    assert definition.parent
    if (_INITIALISED, definition.parent) not in values:
        values[_INITIALISED, definition.parent] = True
        for op in definition.parent.children():
            if op.name == "util.initializer":
                call(machine, site.op, op, ())
    return values, definition


@rule("util.global.load", honours="global is_immutable")
def _load(site: Site) -> Any:
    values, definition = _globals(site)
    if definition not in values:
        type_, initial = site.result_type, definition.attributes.get("initial_value")
        if type_ in ("!hal.device", "!stream.timepoint"):
            return [None]
        if initial is None and not (integer_width(type_) or is_float(type_)):
            raise Unsupported(f"reads @{definition.symbol}, which has no value yet")
        values[definition] = (
            resource_of(site.machine, site.op, initial)
            if initial and type_.startswith("!")
            else value_of(site.machine, initial or f"0 : {type_}", type_)
        )
    return [values[definition]]


@rule("util.global.store", "v", "global")
def _store(site: Site, value: Any) -> None:
    values, definition = _globals(site)
    values[definition] = value


@rule("util.unfoldable_constant", honours="value")
def _constant(site: Site) -> Any:
    return value_of(site.machine, site["value"], site.result_type)


@rule("util.buffer.constant", honours="name value alignment mime_type")
def _buffer(site: Site) -> Resource:
    return resource_of(site.machine, site.op, site["value"])


@rule("util.buffer.size", "v")
def _size(site: Site, buffer: Resource) -> int:
    return buffer.size


@rule("util.assume.int", "N", "assumptions")
def _assume(site: Site, values: list[int]) -> list[int]:
    """Each operand has a row of assumptions, one for each caller. Those of one caller must all hold."""
    callers: set[int] | None = None
    for operand, value, row in zip(site.op.operands, values, items(site["assumptions"]), strict=True):
        unsigned = value % (1 << scalar_of(operand.type).width)
        holds = [_holds(case, unsigned) for case in items(row)]
        if len(holds) > 1:
            fitting = {caller for caller, held in enumerate(holds) if held}
            callers = fitting if callers is None else callers & fitting
        if holds == [False] or callers == set():
            raise Faulted("undefined", f"assumes {row[:120]} of the value {unsigned}")
    return values


def _holds(assumption: str, value: int) -> bool:
    bounds = {name: int(bound) for name, bound in _BOUND.findall(assumption)}
    return bounds.get("umin", 0) <= value <= bounds.get("umax", value) and not value % (
        bounds.get("udiv") or 1
    )


@rule("util.align", "nn")
def _align(site: Site, value: int, alignment: int) -> int:
    if alignment < 1 or alignment.bit_count() != 1:
        raise Faulted("undefined", f"aligns to {alignment}, which is no power of two")
    return (value + alignment - 1) & -alignment


def _positions(values: list[int]) -> list[int]:
    if min(values) < 0:
        raise Unsupported(
            "gets a negative position, which IREE reads as signed or not", obstacle="unspecified"
        )
    return values


@rule("util.range.min util.range.max", "N")
def _extreme(site: Site, values: list[int]) -> int:
    return (min if site.op.name == "util.range.min" else max)(_positions(values))


@rule("util.range.extents", "NN")
def _extents(site: Site, offsets: list[int], lengths: list[int]) -> list[int]:
    ends = [offset + length - 1 for offset, length in zip(offsets, lengths, strict=True)]
    return [min(_positions(offsets)), max(_positions(ends))]


@rule("util.switch", "nvV")
def _switch(site: Site, index: int, default: Any, values: list[Any]) -> Any:
    return [values[index] if 0 <= index < len(values) else default]
