"""The function that a run calls, and the values that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np

from workbench.errors import WorkbenchError, did_you_mean
from workbench.execute.ports import stated_types
from workbench.execute.symbols import is_public
from workbench.ir.attributes import Array, symbol_path
from workbench.ir.scan import skip_brackets, split_commas
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op, OpTree
from workbench.ir.types import dtype_of, function_type, integer_width, is_float, shaped
from workbench.trace.model import Stage, Trace

_WRAPPER = "_mlir_ciface_"
#: So many changed stages are read in search of a signature.
_MOST_CONVERSIONS = 48


class NotRunnable(WorkbenchError):
    """The module has no function that can be called with arrays. The message is a sentence."""


@dataclass(frozen=True)
class Port:
    """One argument or result. None in `shape` is a dynamic size; an unranked type takes any shape."""

    type: str
    kind: Literal["scalar", "vector", "tensor", "memref"]
    shape: tuple[int | None, ...]
    element: str
    ranked: bool = True

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype = dtype_of(self.element)
        assert dtype is not None
        return dtype

    @property
    def in_memory(self) -> bool:
        return self.kind in ("tensor", "memref")

    def admits(self, shape: Sequence[int | None]) -> bool:
        """Whether some array has both this port's shape and `shape`."""
        if not self.ranked:
            return True
        return len(shape) == len(self.shape) and all(
            None in pair or pair[0] == pair[1] for pair in zip(shape, self.shape, strict=True)
        )


@dataclass(frozen=True)
class Signature:
    entry: str
    inputs: tuple[Port, ...]
    results: tuple[Port, ...]
    #: The mutable globals whose final content is an output too, by name.
    state: tuple[tuple[str, Port], ...] = ()

    def __str__(self) -> str:
        inputs, results = (", ".join(port.type for port in ports) for ports in (self.inputs, self.results))
        return f"@{self.entry}({inputs})" + (f" -> {results}" if results else "")


def find_signature(ir: Snapshot, entry: str | None) -> Signature:
    """The signature of `entry`, or else of the default one."""
    if ir.tree is None:
        raise NotRunnable("No toolchain here can read this module, so it cannot be run.")
    defined = functions(ir.tree)
    if not defined:
        raise NotRunnable("The module has no function with a body, so there is nothing to run.")
    name = default_entry(ir.tree) if entry is None else entry.removeprefix("@")
    if name is None:
        listed = _listed(public_functions(ir.tree) or defined)
        raise WorkbenchError(
            f"The module has several functions that could be the entry: {listed}. "
            "Name one with --entry, or entry=."
        )
    if name not in defined:
        raise WorkbenchError(
            f"The module defines no function @{name}.{did_you_mean(name, defined)} It has {_listed(defined)}."
        )
    return replace(signature_of(defined[name]), state=mutable_globals(ir.tree))


def first_callable(trace: Trace, entry: str | None) -> Stage | None:
    """The stage that gives the signature: the first with an op tree, or the one in which a pass has turned the
    entry's types into those of arrays."""
    readable = (stage for stage in trace.stages if stage.changed and stage.ir and stage.ir.tree)
    first = next(readable, None)
    own = _entry_of(first, entry) or _entry_of(first, None)
    if not first or not own or _is_callable(own):
        return first
    counts = [*map(len, declared_types(own))] if own.attributes["function_type"].startswith("(") else None
    for stage in islice(readable, _MOST_CONVERSIONS):
        function = _entry_of(stage, entry)
        if function and stage.status == "ok" and _is_callable(function):
            return stage if counts in (None, [*map(len, declared_types(function))]) else first
    return first


def _entry_of(stage: Stage | None, entry: str | None) -> Op | None:
    tree = stage.ir.tree if stage and stage.ir else None
    return functions(tree).get(entry or default_entry(tree) or "") if tree else None


def _is_callable(function: Op) -> bool:
    return all(port_of(text) for types in declared_types(function) for text in types)


def functions(tree: OpTree) -> dict[str, Op]:
    """The functions with a body, by name. Of two with one name, the outer one."""
    return {
        name: op
        for name, op in tree.definitions.items()
        if "function_type" in op.attributes and op.children() and op.dialect != "transform"
    }


def public_functions(tree: OpTree) -> list[str]:
    """The C wrapper of a function is no function of its own."""
    defined = functions(tree)
    return [name for name, op in defined.items() if is_public(op) and not _is_wrapper(name, defined)]


def shadowed_functions(tree: OpTree) -> list[str]:
    """The public functions of inner modules that cannot be called, since an earlier one has their name."""
    defined = functions(tree)
    members = (inner for op in tree.ops if op.name == "builtin.module" for inner in op.children())
    hidden = (op for op in members if op.symbol in defined and defined[op.symbol] is not op)
    return list({op.symbol: None for op in hidden if op.symbol and op.children() and is_public(op)})


def _is_wrapper(name: str, defined: dict[str, Op]) -> bool:
    return name.startswith(_WRAPPER) and name.removeprefix(_WRAPPER) in defined


def mutable_globals(tree: OpTree) -> tuple[tuple[str, Port], ...]:
    """Those that this module defines, and that hold a plain array."""
    found = []
    for name, op in tree.definitions.items():
        own = op.attributes
        if op.name in ("memref.global", "llvm.mlir.global"):
            is_state = "constant" not in own and ("initial_value" in own or "value" in own)
        else:
            is_state = op.name == "ml_program.global" and "is_mutable" in own
        port = port_of(own.get("type", own.get("global_type", ""))) if is_state else None
        if port and port.ranked and None not in port.shape and "," not in port.type:
            found.append((name, port))
    return tuple(found)


def signature_of(function: Op) -> Signature:
    inputs, results = declared_types(function)
    ports = {text: port_of(text) for text in (*inputs, *results)}
    if odd := [text for text, port in ports.items() if port is None]:
        raise NotRunnable(
            f"The signature of @{function.symbol} has the type {odd[0]}, which no array can stand for. "
            "Add a function that calls it, and name that as the entry."
        )
    known = {text: port for text, port in ports.items() if port}
    return Signature(
        function.symbol or "", tuple(map(known.__getitem__, inputs)), tuple(known[t] for t in results)
    )


def declared_types(function: Op) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The argument and result types of a function of any dialect."""
    if stated := stated_types(function):
        return stated
    text = function.attributes["function_type"]
    if not text.startswith("!llvm.func<"):
        return function_type(text) if text.startswith("(") else ((text,), ())
    start = len("!llvm.func<")
    while text[start] != "(":
        start = skip_brackets(text, start) if text[start] == "<" else start + 1
    result = text[len("!llvm.func<") : start].strip()
    return tuple(split_commas(text[start + 1 : -2])), () if result == "void" else (result,)


def port_of(text: str) -> Port | None:
    """None for a type that no array can stand for."""
    type_ = shaped(text)
    if type_ is None:
        return None if dtype_of(text) is None else Port(text, "scalar", (), text)
    if dtype_of(type_.element) is None or type_.scalable or "#sparse_tensor" in text:
        return None
    kind: Any = type_.kind
    return Port(text, kind, type_.shape or (), type_.element, ranked=type_.shape is not None)


def default_entry(tree: OpTree) -> str | None:
    """The only public function that nothing calls, or else `main`."""
    defined = functions(tree)
    called = {
        name
        for op in tree.ops
        for key in ("callee", "value", "global_name")
        if op.attributes.get(key, "").startswith("@")
        for name in symbol_path(op.attributes[key])
        if all(around.symbol != name for around in op.ancestors())
    }
    # The C wrapper of a function is no entry of its own, and its call does not count.
    wrappers = {name for name in defined if _is_wrapper(name, defined)}
    called -= {name.removeprefix(_WRAPPER) for name in wrappers}
    roots = [name for name in defined if name not in called | wrappers]
    public = [name for name in roots if is_public(defined[name])]
    if len(public) == 1:
        return public[0]
    if "main" in defined:
        return "main"
    return roots[0] if not public and len(roots) == 1 else None


def _listed(names: Any) -> str:
    shown = [f"@{name}" for name in names]
    return ", ".join(shown[:8]) + (f" and {len(shown) - 8} more" if len(shown) > 8 else "")


def check_inputs(signature: Signature, values: Sequence[object]) -> tuple[Array, ...]:
    """`values` as C-ordered arrays of the signature's types. Only conversions that lose nothing are made."""
    if len(values) != len(signature.inputs):
        count = len(signature.inputs)
        raise WorkbenchError(f"{signature} takes {count} input{'s' * (count != 1)}, but got {len(values)}.")
    return tuple(
        _checked(value, port, f"Input {index} of @{signature.entry}")
        for index, (value, port) in enumerate(zip(values, signature.inputs, strict=True))
    )


def _checked(value: object, port: Port, subject: str) -> Array:
    try:
        array = to_array(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise WorkbenchError(f"{subject} must be {port.type}, but is no array: {error}") from None
    if not port.admits(array.shape):
        wanted = ", ".join("any" if size is None else str(size) for size in port.shape)
        needs = f"the shape ({wanted}{',' * (len(port.shape) == 1)})" if port.shape else "a single value"
        raise WorkbenchError(f"{subject} is {port.type} and needs {needs}, but has the shape {array.shape}.")
    # Python's own numbers have no type that the user chose, so they may be rounded.
    converted = _converted(array, port, rounding=not hasattr(value, "dtype"))
    if converted is None:
        raise WorkbenchError(
            f"{subject} is {port.type} and needs {port.dtype.name} values, but has {array.dtype.name} values "
            f"that do not all fit. Convert it first, as with .astype({port.dtype.name!r})."
        )
    return np.asarray(converted, order="C")


def to_array(value: Any) -> Array:
    """Anything that NumPy or PyTorch holds numbers in. Raises TypeError or ValueError for the rest."""
    if hasattr(value, "detach"):  # PyTorch: NumPy takes neither gradients nor bfloat16 from it.
        value = value.detach().cpu()
        value = (value.float() if str(value.dtype).endswith("bfloat16") else value).numpy()
    array = np.asarray(value)
    if array.dtype.kind in "OSUMm" or array.dtype.names:
        raise TypeError(f"it holds {array.dtype.name} values")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _converted(array: Array, port: Port, rounding: bool) -> Array | None:
    dtype, width = port.dtype, integer_width(port.element)
    if array.dtype.type is np.void:  # How an .npz stores bf16 and f8.
        return array.view(dtype) if array.itemsize == dtype.itemsize and is_float(port.element) else None
    if array.dtype.kind == "c" and dtype.kind != "c":
        return None
    if width and width > 1 and array.dtype.kind in "iu":
        low, high = (int(array.min()), int(array.max())) if array.size else (0, 0)
        # A signless integer is only bits, so either reading of them is right.
        any_sign = rounding or array.itemsize == dtype.itemsize
        unsigned = dtype.kind == "u"
        least = 0 if unsigned and array.itemsize != dtype.itemsize else -(1 << (width - 1))
        fits = least <= low and high < 1 << (width - (not unsigned and not any_sign))
        return wrapped(array.astype(dtype), width) if fits else None
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        exact = (converted.astype(array.dtype) == array) | ((converted != converted) & (array != array))
    return converted if exact.all() or (rounding and not width) else None


def wrapped(array: Array, width: int | None) -> Array:
    """Integers of an odd width, such as i4, with the spare bits of their NumPy type made to match."""
    spare = 8 * array.itemsize - width if width and array.dtype.kind in "iu" else 0
    return np.asarray((array << spare) >> spare) if spare else array
