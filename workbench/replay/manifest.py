"""The models as JSON, and strictly back. docs/bundle-format.md describes the result.

A field's name is its key, so a saved field is never renamed. A new field needs a default and nothing here:
an absent key reads as the default, and an unknown key is ignored. The tables hold the exceptions.
"""

import dataclasses
import math
from collections import abc
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import cattrs
from cattrs.cols import homogenous_tuple_structure_factory
from cattrs.errors import AttributeValidationNote, BaseValidationError, IterableValidationNote
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from workbench.execute.model import RunOptions
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.localize.explain.shapes.model import OperandShape, ShapeCheck, ShapeExplanation
from workbench.localize.model import Checks, Job, Place, Triage
from workbench.replay.archive import Damaged
from workbench.replay.store import (
    StoredArray,
    StoredConstant,
    StoredInput,
    StoredModule,
    StoreReader,
    StoreWriter,
)
from workbench.toolchain.model import Limits, Pass, Source
from workbench.trace.command import CommandInput
from workbench.trace.inputs import ModuleInput
from workbench.trace.model import Stage
from workbench.variants.model import StageTime, Threshold, Times, Variant

Hook = Callable[[Any, Any], Any]


class _Range(NamedTuple):
    low: int = 0
    high: int = 1 << 63


_Amount = Annotated[float, _Range()]
_Shape = tuple[Annotated[int, _Range(-(1 << 63))] | None, ...]

_UNSAVED: dict[type, set[str]] = {
    Pass: {"file"},
    CommandInput: {"apart"},
    Checks: {"cache"},  # A replay never takes a run from the cache.
    RunOptions: {
        "trusted",
        "stand_ins",
        "compiles",
    },  # The reader decides the first, and the judge the others.
    Triage: {"recorded"},  # Saved as the job and as "environment".
    Variant: {"triage"},  # A bundle of its own.
}
_RENAMED: dict[type, dict[str, str]] = {
    ModuleInput: {"source": "input"},
    Stage: {"ir": "module"},
    Place: {"ref": "op"},
    ShapeExplanation: {"ref": "op"},
}
#: What is saved, where that is narrower than the field's type. A plain `int` is from 0 to 2**63.
_NARROWED: dict[type, dict[str, Any]] = {
    Job: {"input": ModuleInput | None},  # And "command". The stages stand for any other input.
    StoredConstant: {"alignment": Annotated[int, _Range(0, (1 << 32) - 1)]},
    Limits: {"seconds": _Amount},
    Checks: {
        "rtol": _Amount | None,
        "atol": _Amount | None,
        "threads": tuple[Annotated[int, _Range(1, 1024)], ...],
    },
    RunOptions: {"fill": Annotated[int, _Range(0, 255)], "threads": Annotated[int, _Range(1, 4096)] | None},
    Stage: {"statistics": tuple[tuple[str, Annotated[int, _Range(0, 1 << 64)]], ...]},
    OperandShape: {"shape": _Shape | None},
    ShapeCheck: {"expected": _Shape, "actual": _Shape},
    Times: {"samples": tuple[_Amount, ...], "compile_seconds": _Amount | None, "setup_seconds": _Amount},
    StageTime: {"change": _Amount | None},
    Threshold: {"limit": _Amount},
}
#: These live in members of the archive. Each has an entry that names them, and a method of the stores.
_STORED: dict[Any, tuple[type, str]] = {
    Array: (StoredArray, "array"),
    Snapshot: (StoredModule, "module"),
    Source: (StoredInput, "input"),
}
#: The key that tells which of several dataclasses an object is.
_TAG = "type"


def _is_union(kind: Any) -> bool:
    return get_origin(kind) in (Union, UnionType)


def choices(kind: Any) -> list[Any]:
    """The members of a union, or the type itself, without None and without live objects such as functions."""
    members = get_args(kind) if _is_union(kind) else (kind,)
    return [
        each for each in members if (get_origin(each) or each) not in (NoneType, abc.Callable, Any, object)
    ]


@cache
def saved_fields(kind: type) -> dict[str, Any]:
    """The type of each field of a dataclass that a bundle holds."""
    hints = get_type_hints(kind) | _NARROWED.get(kind, {})
    names = [field.name for field in dataclasses.fields(kind) if field.name not in _UNSAVED.get(kind, ())]
    return {name: hints[name] for name in names if choices(hints[name])}


def key_of(kind: type, field: str) -> str:
    return _RENAMED.get(kind, {}).get(field, field)


def _overrides(kind: type, hook: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    saved = saved_fields(kind)
    return {field.name: override(omit=True) for field in dataclasses.fields(kind)} | {
        name: override(rename=key_of(kind, name), **hook(saved[name])) for name in saved
    }


def _is_map(kind: Any) -> bool:
    return get_origin(kind) in (dict, abc.Mapping)


def _is_word(kind: Any) -> bool:
    return get_origin(kind) is Literal


def _is_tuple(kind: Any) -> bool:
    return get_origin(kind) is tuple


def _is_range(kind: Any) -> bool:
    return get_origin(kind) is Annotated and isinstance(get_args(kind)[1], _Range)


class Writer:
    def __init__(self, store: StoreWriter | None = None) -> None:
        self._store, self._converter = store, cattrs.Converter()
        converter = self._converter
        for kind in (str, bool, int):
            converter.register_unstructure_hook(kind, kind)
        converter.register_unstructure_hook(float, lambda x: float(x) if math.isfinite(x) else str(float(x)))
        converter.register_unstructure_hook_factory(dataclasses.is_dataclass, self._record)
        converter.register_unstructure_hook_factory(lambda kind: kind is Job, self._job)
        converter.register_unstructure_hook_factory(_is_union, self._union)
        converter.register_unstructure_hook_factory(_is_map, self._map)
        converter.register_unstructure_hook_factory(lambda kind: kind in _STORED, self._stored)

    def write(self, value: object, kind: Any = None) -> Any:
        return self._converter.unstructure(value, kind)

    def _record(self, kind: Any) -> Callable[[Any], Any]:
        fields = _overrides(kind, lambda saved: {"unstruct_hook": lambda value: self.write(value, saved)})
        return make_dict_unstructure_fn(kind, self._converter, **fields)

    def _job(self, kind: Any) -> Callable[[Any], Any]:
        """The keys of its module stand among its own."""
        record = self._record(kind)

        def write(job: Any) -> Any:
            data = record(dataclasses.replace(job, input=None)) | {"passes": []}
            if isinstance(job.input, CommandInput):
                return data | {"command": self.write(job.input)}
            return data | (self.write(job.module) if job.module else {})

        return write

    def _union(self, kind: Any) -> Callable[[Any], Any]:
        members = choices(kind)

        def write(value: Any) -> Any:
            if value is None or callable(value):
                return None
            if len(members) == 1:
                return self.write(value, members[0])
            data = self.write(value)
            return {_TAG: type(value).__name__, **data} if dataclasses.is_dataclass(value) else data

        return write

    def _map(self, kind: Any) -> Callable[[Any], Any]:
        """A list of pairs: the order counts, and the keys need not be strings."""
        keys, values = get_args(kind)
        return lambda mapping: [[self.write(k, keys), self.write(v, values)] for k, v in mapping.items()]

    def _stored(self, kind: Any) -> Callable[[Any], Any]:
        put = getattr(self._store, _STORED[kind][1])
        return lambda value: self.write(put(value))


class _IsNot(ValueError):
    """What a value should have been."""


def _expect(holds: bool, wanted: str) -> None:
    if not holds:
        raise _IsNot(wanted)


def _text(data: Any, _: Any) -> str:
    _expect(type(data) is str, "a string")
    return str(data.encode(errors="replace").decode())  # No terminal or file takes a lone surrogate.


def _flag(data: Any, _: Any) -> bool:
    _expect(type(data) is bool, "true or false")
    return bool(data)


def _number(data: Any, _: Any) -> float:
    is_integer = type(data) is int and abs(data) < 1 << 64
    _expect(is_integer or type(data) is float or data in ("nan", "inf", "-inf"), "a number")
    return float(data)


def _in_range(data: Any, kind: Any) -> Any:
    base, (low, high) = get_args(kind) or (int, _Range())
    if base is int:
        _expect(type(data) is int and low <= data <= high, f"an integer from {low} to {high}")
    else:
        _expect(type(data) in (int, float) and low <= data < 1e308, f"a number of {low} or more")
    return data


def _word(data: Any, kind: Any) -> Any:
    _expect(data in get_args(kind), f"one of {', '.join(map(str, get_args(kind)))}")
    return data


class Reader:
    """Nothing is coerced: by itself cattrs would take "3" for a number, and a string for a list."""

    def __init__(self, store: StoreReader | None = None) -> None:
        self._store, self._converter = store, cattrs.Converter()
        converter = self._converter
        for kind, hook in {str: _text, bool: _flag, int: _in_range, float: _number}.items():
            converter.register_structure_hook(kind, hook)
        converter.register_structure_hook_func(_is_range, _in_range)
        converter.register_structure_hook_func(_is_word, _word)
        converter.register_structure_hook_factory(dataclasses.is_dataclass, self._record)
        converter.register_structure_hook_factory(lambda kind: kind is Job, self._job)
        converter.register_structure_hook_factory(_is_tuple, self._tuple)
        converter.register_structure_hook_factory(_is_union, self._union)
        converter.register_structure_hook_factory(_is_map, self._map)
        converter.register_structure_hook_factory(lambda kind: kind in _STORED, self._stored)

    def read(self, data: Any, kind: Any, where: str = "") -> Any:
        """`where` is the place of `data` in the manifest, for messages."""
        try:
            return self._structure(data, kind)
        except (BaseValidationError, _IsNot, RecursionError) as error:
            raise _first_damage(error, where) from None

    def _structure(self, data: Any, kind: Any) -> Any:
        return self._converter.structure(data, kind)

    def _record(self, kind: Any) -> Hook:
        fields = _overrides(kind, lambda saved: {"struct_hook": lambda data, _: self._structure(data, saved)})
        return _only(dict, "an object", make_dict_structure_fn(kind, self._converter, **fields))

    def _job(self, kind: Any) -> Hook:
        record = self._record(kind)

        def read(data: Any, _: Any) -> Any:
            job = record(data | {"input": None if data.get("input", {}) is None else data}, kind)
            command = self.read(data.get("command"), CommandInput | None, "job.command")
            return dataclasses.replace(job, input=command) if command else job

        return _only(dict, "an object", read)

    def _tuple(self, kind: Any) -> Hook:
        parts = get_args(kind)
        if parts[-1] is ...:
            return _only(list, "a list", homogenous_tuple_structure_factory(kind, self._converter))

        def read(data: Any, _: Any) -> tuple[Any, ...]:
            _expect(type(data) is list and len(data) == len(parts), f"a list of {len(parts)}")
            return tuple(map(self._structure, data, parts))

        return read

    def _union(self, kind: Any) -> Hook:
        members = choices(kind)
        tagged = {
            each.__name__: each
            for each in filter(dataclasses.is_dataclass, members)
            if isinstance(each, type)
        }

        def read(data: Any, _: Any) -> Any:
            if data is None and NoneType in get_args(kind):
                return None
            if type(data) is dict and len(members) > 1 and str(data.get(_TAG)) in tagged:
                return self._structure(data, tagged[data[_TAG]])
            for member in members[:-1]:
                with suppress(_IsNot):
                    return self._structure(data, member)
            return self._structure(data, members[-1])

        return read

    def _map(self, kind: Any) -> Hook:
        pairs = GenericAlias(tuple, (GenericAlias(tuple, get_args(kind)), ...))
        return lambda data, _: dict(self._structure(data, pairs))

    def _stored(self, kind: Any) -> Hook:
        entry, method = _STORED[kind]
        return lambda data, _: getattr(self._store, method)(self._structure(data, entry))


def _only(container: type, wanted: str, hook: Hook) -> Hook:
    def read(data: Any, kind: Any) -> Any:
        _expect(type(data) is container, wanted)
        return hook(data, kind)

    return read


def _first_damage(error: BaseException, where: str) -> BaseException:
    """cattrs nests the errors as the data is nested, each with a note that says where it is."""
    while isinstance(error, BaseValidationError):
        owner, error = error.cl, error.exceptions[0]
        for note in getattr(error, "__notes__", ()):
            if isinstance(note, AttributeValidationNote) and (owner, note.name) != (Job, "input"):
                where = f"{where}.{key_of(owner, note.name)}".lstrip(".")
            elif isinstance(note, IterableValidationNote):
                where += f"[{note.index}]"
    if isinstance(error, _IsNot):
        return Damaged(f"in its manifest, {where} is not {error}")
    if isinstance(error, KeyError):
        return Damaged(f"its manifest lacks {where}")
    return Damaged("its manifest is nested too deeply") if isinstance(error, RecursionError) else error
