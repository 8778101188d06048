"""Puts named arrays in the order of the arguments that they are named after."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.ir.scan import STRING
from workbench.localize.model import Job
from workbench.toolchain.model import Source
from workbench.trace.command import CommandInput

_FUNCTION = re.compile(rf"func\b[\w ]*@({STRING}|[\w$.-]+)\s*\((?=\s*%)")
_HEADER_PIECE = re.compile(rf"{STRING}|//[^\n]*|%([\w$.-]+)\s*:|[()]")


def with_inputs_by_name(job: Job, names: Sequence[str]) -> Job:
    """`names` are those of the job's inputs. A driver takes them in their order, and a model has placed them."""
    checks = job.checks
    if (
        not checks.inputs
        or checks.driver
        or (job.module and job.module.exported)
        or len(names) != len(checks.inputs)
    ):
        return job
    text = "\n".join(source.data for source in _sources(job) if isinstance(source.data, str))
    order = _argument_order(names, text, checks.entry)
    return replace(job, checks=replace(checks, inputs=tuple(checks.inputs[at] for at in order)))


def _sources(job: Job) -> list[Source]:
    if isinstance(job.input, CommandInput):
        return [source for _, source in job.input.modules]
    return [job.module.source] if job.module else []


def _argument_order(names: Sequence[str], text: str, entry: str | None) -> list[int]:
    """For each argument, the place of its array. `text` is the module as the user wrote it, or empty.

    An argument is named as in that text, or as MLIR prints it: arg0, arg1. Other arrays keep their order.
    """
    names = [name.removeprefix("%") for name in names]
    if len(names) < 2 or len(set(names)) < len(names):
        return list(range(len(names)))
    functions = {
        name: own
        for name, own in _arguments(text).items()
        if len(own) == len(names) and entry in (None, name)
    }
    orders = {tuple(own) for own in functions.values() if set(own) == set(names)}
    if len(orders) > 1:
        raise WorkbenchError(
            f"Several functions have the arguments {', '.join(names)}, in different orders. Choose one with --entry."
        )
    printed = [f"arg{index}" for index in range(len(names))]
    if orders or set(printed) == set(names):
        return [names.index(name) for name in next(iter(orders), printed)]
    _refuse_misplaced(names, functions)
    return list(range(len(names)))


def _refuse_misplaced(names: Sequence[str], functions: Mapping[str, Sequence[str]]) -> None:
    """Neither the order nor the names can be what was meant, if the two disagree."""
    misplaced = {
        function: next((name for at, name in enumerate(names) if name in own and own[at] != name), None)
        for function, own in functions.items()
    }
    if misplaced and all(misplaced.values()):
        function, name = next(iter(misplaced.items()))
        raise WorkbenchError(
            f"The array {name!r} is named after an argument of @{function}, but stands in the place of another. "
            f"Name all the arrays after the arguments ({', '.join(functions[function])}), or put them in that order."
        )


def _arguments(text: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for header in _FUNCTION.finditer(text):
        depth, names = 1, found.setdefault(header[1].strip('"'), [])
        names.clear()
        for piece in _HEADER_PIECE.finditer(text, header.end()):
            if not (depth := depth + (piece[0] == "(") - (piece[0] == ")")):
                break
            names += [piece[1]] * bool(piece[1])
    return found
