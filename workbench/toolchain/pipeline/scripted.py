"""Passes that are not built into the compiler: Python functions and transform-dialect schedules."""

import ast
import builtins
import dis
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from workbench import files
from workbench.errors import InvalidPipeline, did_you_mean
from workbench.outputs import unused
from workbench.toolchain.model import Pass

_MAX_SCRIPT_BYTES = 16 << 20
_SEQUENCE = re.compile(r"\bnamed_sequence\s+(?:\w+\s+)?@([\w$.]+)")
_USAGE = {
    "python": "python{file=passes.py function=my_pass}",
    "transform": "transform{file=schedule.mlir entry=__transform_main}",
}


def pass_from_file(kind: str, options: list[str], anchor: tuple[str, ...], folder: Path) -> Pass:
    """The pass for `python{...}` or `transform{...}` in a textual pipeline."""
    settings = {name: value.strip("\"'") for name, _, value in (option.partition("=") for option in options)}
    path, name = settings.pop("file", ""), settings.pop("function" if kind == "python" else "entry", "")
    if settings or not path or (kind == "python" and not name):
        raise InvalidPipeline(f"{kind}{{{' '.join(options)}}} is not complete. Write {_USAGE[kind]}.")
    return _read_pass(kind, name, anchor, folder / path if (folder / path).exists() else Path(path))


def read_anew(step: Pass) -> Pass:
    """The pass as its file now defines it, if it has one."""
    return _read_pass(step.kind, step.name, step.anchor, Path(step.file)) if step.file else step


def _read_pass(kind: str, name: str, anchor: tuple[str, ...], file: Path) -> Pass:
    code = files.decode(files.read_bytes(file, _MAX_SCRIPT_BYTES))
    if kind == "transform":
        return Pass(
            name or "__transform_main", anchor=anchor, kind="transform", code=code, file=str(file.absolute())
        )
    try:
        defined = _top_level_names(ast.parse(code))
    except (SyntaxError, ValueError) as error:
        raise InvalidPipeline(f"{file} is not valid Python: {error}. Fix it and try again.") from None
    if name not in defined:
        raise InvalidPipeline(f"{file} does not define {name!r}.{did_you_mean(name, defined)}")
    return Pass(name, anchor=anchor, kind="python", code=code, file=str(file.absolute()))


def _top_level_names(tree: ast.Module) -> list[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name)
    return names


def schedule_pipeline(step: Pass, folder: Path) -> str:
    """Write a schedule into `folder`, and give the passes that apply it."""
    earlier = len(list(folder.glob("schedule-*.mlir")))
    # All schedules of a process are loaded into one library, so later ones need names of their own.
    renamed = {name: f"{name}_{earlier}" for name in _SEQUENCE.findall(step.code) if earlier}
    code = re.sub(r"@([\w$.]+)", lambda symbol: "@" + renamed.get(symbol[1], symbol[1]), step.code)
    path = unused(folder, f"schedule-{earlier + 1}", ".mlir")
    path.write_text(code, encoding="utf-8")
    interpret = step.nested(f"transform-interpreter{{entry-point={renamed.get(step.name, step.name)}}}")
    return f'transform-preload-library{{transform-library-paths="{path}"}},{interpret}'


def pass_from_function(function: Callable[..., Any]) -> Pass:
    """A function as self-contained source, with the imports, helpers and constants that it names."""
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        raise InvalidPipeline(f"A Python pass must be a function made with `def`, and {function!r} is not.")
    pieces: dict[str, str] = {}
    _collect(function, pieces)
    return Pass(function.__name__, kind="python", code="\n".join(pieces.values()))


def _collect(function: FunctionType, pieces: dict[str, str]) -> None:
    name = function.__name__
    if function.__code__.co_freevars:
        raise InvalidPipeline(
            f"The Python pass {name} is a closure over {', '.join(function.__code__.co_freevars)}. A pass runs "
            "in another process, as source text: define those values inside the function or at the top level."
        )
    try:
        source = "from __future__ import annotations\n" * (not pieces) + textwrap.dedent(
            inspect.getsource(function)
        )
        tree = ast.parse(source)
    except (OSError, SyntaxError):
        raise InvalidPipeline(
            f"The source of the Python pass {name} cannot be found. Define it in a file or a notebook cell."
        ) from None
    if not pieces:
        pieces[""], _, source = source.partition("\n")
    definition = tree.body[-1]
    assert isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef)
    outside = [
        *definition.decorator_list,
        *definition.args.defaults,
        *filter(None, definition.args.kw_defaults),
    ]
    used = [node.id for part in outside for node in ast.walk(part) if isinstance(node, ast.Name)]
    pieces[name] = ""  # Marks it as seen, for recursive helpers.
    for needed in dict.fromkeys([*used, *_global_names(function.__code__)]):
        if needed not in pieces and needed in function.__globals__:
            _define(needed, function.__globals__[needed], function, pieces)
    del pieces[name]
    pieces[name] = source


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _define(name: str, value: object, user: FunctionType, pieces: dict[str, str]) -> None:
    if isinstance(value, ModuleType):
        # The worker supplies `ir` from the bindings that it runs, whichever those are.
        if not (name == "ir" and hasattr(value, "Module")):
            pieces[name] = f"import {value.__name__} as {name}"
    elif isinstance(value, FunctionType) and value.__globals__ is user.__globals__ and value.__name__ == name:
        _collect(value, pieces)
    elif (home := _importable_from(value)) and home != user.__module__:
        pieces[name] = f"from {home} import {getattr(value, '__name__', '')} as {name}"
    elif _is_literal(value):
        pieces[name] = f"{name} = {value!r}"
    elif value is not getattr(builtins, name, None):
        raise InvalidPipeline(
            f"The Python pass {user.__name__} uses the global {name}, a {type(value).__name__}. A pass runs in "
            "another process, as source text: make that value inside the function."
        )


def _importable_from(value: object) -> str | None:
    name, home = getattr(value, "__name__", ""), getattr(value, "__module__", None)
    # The classes of the bindings give a private module, or none that exists, as their home.
    public = [module for module in list(sys.modules) if module.endswith(".ir") and "._" not in module]
    for module in (*public, home):
        if (
            module
            and module != "__main__"
            and getattr(sys.modules.get(module), name, None) is value is not None
        ):
            return str(module)
    return None


def _is_literal(value: object) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False
