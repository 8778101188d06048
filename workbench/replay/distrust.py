"""What a job may keep of a stranger's bundle.

Only text can name a program, a file or code. So a field that holds text falls back to its default, unless it is
known to be harmless, and a field that is added to a job needs trust until someone says otherwise.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

from workbench.execute.model import RunOptions
from workbench.execute.script import Script
from workbench.ir.attributes import Array
from workbench.localize.job.trust import objection
from workbench.localize.model import Checks, Job
from workbench.replay.manifest import choices, saved_fields
from workbench.toolchain.model import Pass, Source, ToolchainSpec
from workbench.toolchain.warm import DEFAULT_PACKAGE
from workbench.trace.inputs import RecordedInput

#: Their text is the subject of the triage. A pass is checked when it is about to run, by `require_trust`.
_SUBJECTS = (Source, Pass, Script, RecordedInput)
_HARMLESS: dict[tuple[type, str], Callable[[Any], bool]] = {
    (Checks, "entry"): lambda _: True,
    (Checks, "attributes"): lambda _: True,
    (ToolchainSpec, "bindings"): lambda package: package == DEFAULT_PACKAGE,
    # Any other text may be read as the name of a file that holds the pipeline.
    (RunOptions, "lowering"): lambda text: text.startswith("builtin.module(") and not objection(text),
}


def distrusted(job: Job) -> Job:
    kept: Job = _without_names(job)
    run = dataclasses.replace(kept.checks.run, trusted=False)
    return dataclasses.replace(kept, checks=dataclasses.replace(kept.checks, run=run))


def withheld(recorded: object, used: object) -> Iterator[str]:
    """The name of each field that `recorded` sets and `used` leaves at its default."""
    for field, kind in _fields(recorded):
        then, now = getattr(recorded, field.name), getattr(used, field.name, None)
        if _has_parts(then, field):
            yield from withheld(then, now)
        elif _holds_text(kind) and now == _default(field) != then:
            yield field.name


def _without_names(value: Any) -> Any:
    changes = {}
    for field, kind in _fields(value):
        item, is_harmless = getattr(value, field.name), _HARMLESS.get((type(value), field.name))
        if _has_parts(item, field):
            changes[field.name] = _without_names(item)
        elif (
            _holds_text(kind) and not isinstance(item, _SUBJECTS) and not (is_harmless and is_harmless(item))
        ):
            changes[field.name] = _default(field)
    return dataclasses.replace(value, **changes)


def _fields(value: Any) -> list[tuple["dataclasses.Field[Any]", Any]]:
    kind: type = type(value)
    saved = saved_fields(kind)
    return [(field, saved[field.name]) for field in dataclasses.fields(value) if field.name in saved]


def _has_parts(item: object, field: "dataclasses.Field[Any]") -> bool:
    """Whether it is a group of options, which are weighed one by one. An optional group goes as a whole."""
    return dataclasses.is_dataclass(item) and not isinstance(item, _SUBJECTS) and field.default is not None


def _default(field: "dataclasses.Field[Any]") -> object:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return None if field.default is dataclasses.MISSING else field.default


def _holds_text(kind: Any) -> bool:
    if kind in (Array, *_SUBJECTS) or get_origin(kind) is Literal:
        return False
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return any(map(_holds_text, saved_fields(kind).values()))
    return kind is str or any(_holds_text(part) for each in get_args(kind) for part in choices(each))
