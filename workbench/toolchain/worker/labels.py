"""Gives every op a location that names its stage and id: the labels of `workbench.ir.locations`."""

from __future__ import annotations

import os
import re
from typing import Any

from . import mlir_api
from .printing import all_ops, asm, op_lines

_SNAPSHOT_LOCATION = re.compile(r'"[^"\n]*wb-snapshot-\d+":\d+:\d+')

_label_of_snapshot_location: dict[str, str] = {}
_snapshots_taken = 0
_labelled = 0


def relocate(root: Any, stage: int, scratch: str) -> None:
    global _labelled
    ops, file, name = all_ops(root), mlir_api.ir.Location.file, f"wb-stage-{stage}"
    try:
        for index, op in enumerate(ops):
            op.location = file(name, index, 0)
        _labelled = len(ops)
    except AttributeError:
        _relocate_by_snapshot(root, stage, scratch)


def all_labelled(generic: str, stage: int) -> bool:
    """Whether a generic print has as many labels of `stage` at the ends of lines as `relocate` gave."""
    return (
        _labelled > 0 and len(re.findall(rf' loc\("wb-stage-{stage}":\d+:0\)$', generic, re.M)) == _labelled
    )


def translate(text: str) -> str:
    """`text` with labels in place of the locations that a snapshot gave."""
    if not _label_of_snapshot_location:
        return text
    return _SNAPSHOT_LOCATION.sub(lambda match: _label_of_snapshot_location.get(match[0], match[0]), text)


def _relocate_by_snapshot(root: Any, stage: int, scratch: str) -> None:
    """Older bindings cannot set a location, but a pass can set each to the op's place in a file."""
    global _snapshots_taken
    _snapshots_taken += 1
    name = f"wb-snapshot-{_snapshots_taken}"
    path = os.path.join(scratch, name)
    manager = mlir_api.PassManager.parse(f'any(snapshot-op-locations{{filename="{path}"}})')
    manager.enable_verifier(False)
    manager.run(root)
    os.remove(path)
    generic = asm(root, generic=True, locations=True) + "\n"
    for index, line in enumerate(op_lines(generic)):
        last = line[0]
        if last.endswith("{"):
            start = generic.index("\n" + last[: len(last) - len(last.lstrip())] + "})", line.end())
            last = generic[start : generic.index("\n", start + 1)]
        found = _SNAPSHOT_LOCATION.findall(last)
        if found and f'{name}"' in found[-1]:
            _label_of_snapshot_location.setdefault(found[-1], f'"wb-stage-{stage}":{index}:0')
