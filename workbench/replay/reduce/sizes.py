"""The ways to make shapes, loops and constants smaller."""

import re

import numpy as np

from workbench.execute.signature import port_of
from workbench.ir.attributes import constant
from workbench.ir.scan import ParseError
from workbench.ir.tree import OpTree
from workbench.ir.types import shaped
from workbench.replay.reduce.draft import INTEGER, Draft, defined_by
from workbench.replay.reduce.surgery import Impossible, Surgery
from workbench.replay.reduce.values import literal

_SHAPE = re.compile(r"\b(tensor|memref|vector)<((?:(?:\d+|\?)x)+)")
_DATA = re.compile(r'dense_resource<|dense<[\["]')
#: Their integers count operands or name dimensions, and are never a size.
_NOT_SIZES = re.compile(r"segment|perm|dimension|reassociation|sym_name|predicate|align|axis", re.I)
_MAX_CROPPED_ELEMENTS = 4096


def dimensions(tree: OpTree) -> list[int]:
    """The static sizes above 1, largest first."""
    types = {shaped(value.type) for op in tree.ops for value in defined_by(op)}
    return sorted({size for t in types if t for size in t.shape or () if size and size > 1}, reverse=True)


def resize(surgery: Surgery, old: int, new: int, *, numbers_too: bool) -> Draft:
    """Change one size in all types, and with `numbers_too` in all bounds and offsets. Data is cropped."""

    def in_types(text: str) -> str:
        def shape(found: re.Match[str]) -> str:
            return f"{found[1]}<" + "x".join(str(new) if s == str(old) else s for s in found[2].split("x"))

        return _SHAPE.sub(shape, text)

    def in_numbers(text: str) -> str:
        return INTEGER.sub(lambda found: str(new) if int(found[0]) == old else found[0], text)

    for op in surgery.ops:
        for value in defined_by(op):
            value.type = in_types(value.type)
        for name, text in op.attributes.items():
            resized = in_types(text)
            if _DATA.match(text):
                resized = text if resized == text else _cropped(surgery, text, resized.rpartition("> : ")[2])
            elif numbers_too and not _NOT_SIZES.search(name):
                resized = in_numbers(resized)
            op.attributes[name] = resized
    for argument, array in surgery.inputs.items():
        if array.ndim:
            array = array[tuple(slice(new if size == old else None) for size in array.shape)]
        elif numbers_too and argument.type == "index" and array == old:
            array = np.asarray(new, array.dtype)
        surgery.inputs[argument] = array.copy()
    return surgery.finish()


def _cropped(surgery: Surgery, attribute: str, type_: str) -> str:
    port = port_of(type_)
    try:
        array = constant(attribute, surgery.draft.constants)
    except ParseError:
        raise Impossible from None
    if port is None:
        raise Impossible
    array = array[tuple(map(slice, port.shape))].copy()
    if array.size > _MAX_CROPPED_ELEMENTS or (text := literal(array, port)) is None:
        raise Impossible
    return text


def make_splat(surgery: Surgery, id_: int, name: str) -> Draft:
    """Fill a constant with ones."""
    op = surgery.ops[id_]
    port = port_of(op.attributes[name].rpartition("> : ")[2])
    if port is None or (text := literal(np.ones(1, port.dtype), port)) is None:
        raise Impossible
    op.attributes[name] = text
    return surgery.finish()


def holds_data(attribute: str) -> bool:
    return bool(_DATA.match(attribute))


def lower_bound(surgery: Surgery, id_: int, name: str, old: int, new: int) -> Draft:
    op = surgery.ops[id_]
    op.attributes[name] = INTEGER.sub(lambda n: str(new) if int(n[0]) == old else n[0], op.attributes[name])
    return surgery.finish()


def smaller(number: int) -> list[int]:
    """The boldest first."""
    return sorted({size for size in (1, 2, 4, number // 2) if 0 < size < number})
