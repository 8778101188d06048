"""Turns a stage into the module that the reference lowering gets: the entries and what they need."""

import re
from collections.abc import Callable, Sequence

from workbench.execute.model import Unsupported
from workbench.execute.signature import declared_types, functions, port_of
from workbench.ir.attributes import symbol_path
from workbench.ir.constants import INLINE_PREFIX, Constants, references, replace_references
from workbench.ir.locations import OpRef, label
from workbench.ir.parser import parse_generic
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op
from workbench.ir.types import shaped

#: A constant of more bytes stays in its file, and compiled code gets its address.
_SMALL_CONSTANT = 1024
_BECOMES_GLOBAL = (
    "arith.constant",
    "memref.global",
    "llvm.mlir.global",
    "ml_program.global",
    "tosa.const",
    "stablehlo.constant",
)
_WHOLE_WORDS = re.compile(r"(?:complex<)?(?:[su]?i(?:8|16|32|64|128)|index|b?f16|f32|f64|f8E\w+)>?")
_PACKED_BOOLEANS = re.compile(r"[<x]i1>")


def prepare(ir: Snapshot, entries: Sequence[str], origin: Callable[[Op], int | None]) -> Op:
    """A private copy of the module around the entries. Each op's location is the label of `origin(op)`."""
    if ir.structure is None:
        raise Unsupported("no toolchain here can read this stage")
    tree = parse_generic(ir.structure.generic)
    defined = functions(tree)
    if absent := [name for name in entries if name not in defined]:
        raise Unsupported(f"the function @{absent[0]} is gone", obstacle="signature")
    module = defined[entries[0]].parent
    assert module is not None
    called = _keep_reachable(module, entries, ir.constants)
    # The rest describes a target, and this code runs on the host.
    module.attributes = {key: text for key, text in module.attributes.items() if key == "dlti.dl_spec"}
    for op in module.walk():
        source = origin(op)
        op.location = "unknown" if source is None else label(OpRef(0, source))
        _settle_constants(op, ir.constants, source)
    for name in entries:
        for key in ("sym_visibility", "linkage", "llvm.linkage"):
            defined[name].attributes.pop(key, None)
        if name not in called and defined[name].name == "func.func":
            _fix_layouts(defined[name])
    for function in module.children():
        if function.children():
            function.attributes.pop("llvm.emit_c_interface", None)
    return module


def _fix_layouts(entry: Op) -> None:
    """We pass contiguous tensors. With unknown strides, MLIR can drop the wrong unit dimension of a slice."""
    layouts = []
    for text in declared_types(entry)[0]:
        type_ = shaped(text)
        axes = ", ".join(f"d{axis}" for axis in range(len(type_.shape or ()))) if type_ else ""
        is_plain = type_ and type_.kind == "tensor" and axes
        layouts.append(
            f"{{bufferization.buffer_layout = affine_map<({axes}) -> ({axes})>}}" if is_plain else "{}"
        )
    if set(layouts) - {"{}"}:
        entry.attributes["arg_attrs"] = f"[{', '.join(layouts)}]"


def _is_state(op: Op, constants: Constants) -> bool:
    """A mutable global of numbers, with its data. It is an output even if a pass has dropped every use of it."""
    is_array: object
    if op.name == "memref.global":
        is_array = "initial_value" in op.attributes and port_of(op.attributes["type"])
    elif op.name == "ml_program.global":
        port = port_of(op.attributes["type"]) if "is_mutable" in op.attributes else None
        is_array = port and None not in port.shape and not op.attributes.get("value", "").startswith("#")
    elif op.name == "llvm.mlir.global":
        is_defined = "value" in op.attributes or op.children()
        is_array = is_defined and "ptr" not in op.attributes["global_type"]
    else:
        return False
    return (
        bool(is_array)
        and "constant" not in op.attributes
        and not any(map(constants.missing, op.attributes.values()))
    )


def _keep_reachable(module: Op, entries: Sequence[str], constants: Constants) -> set[str]:
    """A function that is never called must not stand in the way. Gives the symbols that are referred to."""
    body = module.regions[0].blocks[0]
    symbols = {op.symbol: op for op in body.ops if op.symbol}
    needed = [
        op
        for op in body.ops
        if op.symbol in entries or _is_state(op, constants) or (not op.symbol and op.dialect == "llvm")
    ]
    seen, named = set(needed), set()
    for top in needed:
        texts = [text for op in top.walk() for text in op.attributes.values() if "@" in text]
        for name in (name for text in texts for name in symbol_path(text)):
            named.add(name)
            if name in symbols and symbols[name] not in seen:
                seen.add(symbols[name])
                needed.append(symbols[name])
    body.ops = [op for op in body.ops if op in seen]
    return named


def _is_laid_out_alike(element: str, name: str) -> bool:
    """Whether MLIR stores a constant as compiled code reads it. It gives an i24 three bytes, and LLVM four."""
    if element == "i1":  # Some versions pack inline ones eight to a byte.
        return not name.startswith(INLINE_PREFIX)
    return bool(_WHOLE_WORDS.fullmatch(element))


def _settle_constants(op: Op, constants: Constants, source: int | None) -> None:
    for key, text in op.attributes.items():
        if "dense_resource<" not in text:
            continue
        if missing := constants.missing(text):
            raise Unsupported(
                f"the data of the constant {missing[0]} is not in the module", source, final=True
            )
        name = references(text)[0]
        type_ = shaped(text.rpartition("> : ")[2])
        stays = (
            op.name in _BECOMES_GLOBAL
            and type_
            and type_.kind == "tensor"
            and _is_laid_out_alike(type_.element, name)
        )
        if not stays or constants[name].size <= _SMALL_CONSTANT:
            op.attributes[key] = with_data(text, constants)


def with_data(text: str, constants: Constants) -> str:
    """`text` with an inline attribute in place of each named constant."""

    def inline(name: str) -> str | None:
        if name not in constants:
            return None
        is_bytes = not name.startswith(INLINE_PREFIX) and _PACKED_BOOLEANS.search(text)
        return None if is_bytes else f'dense<"0x{constants[name].read().hex()}">'

    return replace_references(text, inline)
