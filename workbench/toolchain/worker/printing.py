"""Prints a module without printing its large constants more than once."""

from __future__ import annotations

import re
from typing import Any

from . import mlir_api

_LARGE_ELEMENTS = 256
_ELIDED = "dense_resource<__elided__>"
_ODD_ELEMENTS = re.compile(r"> : \w+<(?:\[?\d+\]?x)*(?:complex|!)")
_HEX_CONSTANT = re.compile(r'dense<"0x[0-9A-F]+"> : ')
_OP_LINE = re.compile(r'^ *(?:%[^="\n]*= )?"[^\n]*', re.M)
#: That of an op or a block argument. One that is an attribute comes after "=", ":" or a comma.
_PLAIN_LOCATION = re.compile(r' loc\((?<![=:,] loc\()(?:"[^"\n]*":\d+:\d+|unknown)\)(?=[,)]|$)', re.M)

_numbers: dict[Any, int] = {}
_unsent: dict[int, str] = {}


def all_ops(root: Any) -> list[Any]:
    """In pre-order, which is the order of op ids."""
    ops = []
    advance = mlir_api.ir.WalkResult.ADVANCE

    def visit(op: Any) -> Any:
        ops.append(op)
        return advance

    root.walk(visit, mlir_api.ir.WalkOrder.PRE_ORDER)
    return ops


def op_lines(generic: str) -> list[re.Match[str]]:
    """The first line of each op in a generic print, in the order of op ids."""
    return list(_OP_LINE.finditer(generic))


def asm(root: Any, *, generic: bool = False, locations: bool = False, elide: bool = True) -> str:
    # Local scope also leaves out the data of resources.
    text: bytes = root.get_asm(
        binary=True,
        use_local_scope=True,
        assume_verified=True,
        print_generic_op_form=generic,
        enable_debug_info=locations,
        large_elements_limit=_LARGE_ELEMENTS if elide else None,
    )
    return text.decode(errors="replace")


def without_locations(text: str) -> str | None:
    """What a print without locations would give. None if some are left, or a string may have lost one."""
    bare = _PLAIN_LOCATION.sub("", text)
    in_string = "loc(unknown)" in text and re.search(
        r'^[^"\n]*(?:"[^"\n]*"[^"\n]*)*"[^"\n]*loc\(unknown', text, re.M
    )
    return None if " loc(" in bare or in_string else bare


def print_stage(root: Any, generic: str, valid: bool) -> dict[str, Any]:
    """Both forms. `wb_constant<n>` stands for a large attribute, whose text comes along the first time."""
    # Custom printers may crash on invalid IR.
    text = asm(root) if valid else asm(root, generic=True)
    if _ELIDED in generic:
        numbers = _number_elided(root, generic)
        if numbers is not None and len(numbers) == generic.count(_ELIDED) == text.count(_ELIDED):
            generic, text = _fill(generic, numbers), _fill(text, numbers)
        else:
            generic = asm(root, generic=True, locations=True, elide=False)
            text = asm(root, generic=not valid, elide=False)
    constants = dict(_unsent)
    _unsent.clear()
    return {"generic": generic, "text": text, "constants": constants}


def _number_elided(root: Any, generic: str) -> list[int] | None:
    """A number for each elided attribute, in order. None unless each is the only one of its op."""
    numbers = []
    ops = all_ops(root)
    for index, line in enumerate(op_lines(generic)):
        if _ELIDED in line[0]:
            large = _large_attributes(ops[index], line[0])
            if len(large) != 1:
                return None
            if large[0] not in _numbers:
                _unsent[len(_numbers)] = str(large[0])
                _numbers[large[0]] = len(_numbers)
            numbers.append(_numbers[large[0]])
    return numbers


def _large_attributes(op: Any, line: str) -> list[Any]:
    """Each as an object, or as its text: some bindings abort at a constant that is not of integers or floats."""
    if _ODD_ELEMENTS.search(line):
        return [] if len(op.regions) else _HEX_CONSTANT.findall(asm(op, generic=True, elide=False))
    attributes = op.attributes
    return [a for a in (attributes[i].attr for i in range(len(attributes))) if _is_large(a)]


def _is_large(attribute: Any) -> bool:
    try:
        dense = mlir_api.ir.DenseElementsAttr(attribute)
    except ValueError:
        return False
    return not dense.is_splat and len(dense) > _LARGE_ELEMENTS


def _fill(text: str, numbers: list[int]) -> str:
    first, *rest = text.split(_ELIDED)
    return first + "".join(f"wb_constant<{number}>{rest[index]}" for index, number in enumerate(numbers))
