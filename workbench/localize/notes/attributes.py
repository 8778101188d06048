"""Follows the attributes of modules and functions through a trace. It reads text, so that logs have it too."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from workbench.ir.scan import ParseError, skip_brackets, split_commas
from workbench.localize.explain.wording import the_pass
from workbench.localize.model import Note
from workbench.trace.model import Stage, Trace

#: Losing one of these is worth a note, though nobody asked.
_FOLLOWED = (
    "dlti.*",
    "llvm.data_layout",
    "llvm.target",
    "llvm.target_triple",
    "llvm.emit_c_interface",
    "target_cpu",
    "target_features",
    "spirv.target_env",
)
#: Upstream passes that have nothing to work from without an attribute.
_NEEDED_BY = {"llvm-target-to-data-layout": "llvm.target", "llvm-target-to-target-features": "llvm.target"}
_HEADER = re.compile(
    r'^ *(?:\w+\.)?(module|func)\b(?: \w+)*?(?: (@[\w$.-]+|@"[^"\n]*")|(?= attributes| \{))(.*)', re.M
)
_MAX_NOTES = 3
_MAX_OWNERS = 3

#: The names of the attributes of each module and function, by "the module" or "@name".
_Owners = dict[str, set[str]]


def attribute_notes(trace: Trace, asked: Sequence[str]) -> list[Note]:
    """`asked` has names or patterns such as "dlti.*". Of those the fate is told, whatever it is."""
    stages = [stage for stage in trace.stages if stage.ir and stage.changed and stage.status == "ok"]
    needed = {_NEEDED_BY[stage.name]: stage for stage in trace.stages if stage.name in _NEEDED_BY}
    words = ("dlti.", "data_layout", "target", "emit_c_interface")
    if not stages or not (asked or needed or any(w in s.ir.text for s in stages if s.ir for w in words)):
        return []
    owners = [_owners(stage) for stage in stages]
    notes = _dropped(stages, owners, (*_FOLLOWED, *asked))[: None if asked else _MAX_NOTES]
    for pattern in dict.fromkeys((*asked, *needed)):
        having = [stage for stage, each in zip(stages, owners, strict=True) if _holders(each, pattern)]
        if not having:
            user = f" {the_pass(needed[pattern])} would use it." if pattern in needed else ""
            text = f"No module or function has {pattern} at any stage: it was never there, so no pass dropped it."
            notes.append(Note("attributes", text + user))
        elif pattern in asked:
            notes.append(_present(pattern, having[0], having[-1], stages, _holders(owners[-1], pattern)))
    return notes


def _present(
    pattern: str, first: Stage, last: Stage, stages: Sequence[Stage], holders: Sequence[str]
) -> Note:
    origin = (
        f"pass {first.index}, {first.name}, attaches it"
        if first is not stages[0]
        else "it is there from the start"
    )
    if holders:
        return Note("attributes", f"{pattern}: {origin}, and the last stage has it on {_listed(holders)}.")
    after = stages[stages.index(last) + 1]
    return Note(
        "attributes",
        f"{pattern}: {origin}, and it is gone after pass {after.index}, {after.name}.",
        after.index,
    )


def _dropped(stages: Sequence[Stage], owners: Sequence[_Owners], patterns: Sequence[str]) -> list[Note]:
    notes = []
    for stage, (before, after) in zip(stages[1:], pairwise(owners), strict=True):
        lost: dict[str, list[str]] = {}
        for owner in (owner for owner in before if owner in after):
            for name in sorted(before[owner] - after[owner] - owners[-1].get(owner, set())):
                # The wrapper is all that llvm.emit_c_interface is for.
                is_used = name == "llvm.emit_c_interface" and f"@_mlir_ciface_{owner[1:]}" in after
                if not is_used and any(fnmatchcase(name, pattern) for pattern in patterns):
                    lost.setdefault(name, []).append(owner)
        if lost:
            parts = "; ".join(f"{name} from {_listed(holders)}" for name, holders in lost.items())
            notes.append(Note("attributes", f"{the_pass(stage)} drops {parts}.", stage.index))
    return notes


def _holders(owners: _Owners, pattern: str) -> list[str]:
    return [owner for owner, names in owners.items() if any(fnmatchcase(name, pattern) for name in names)]


def _listed(owners: Sequence[str]) -> str:
    more = len(owners) - _MAX_OWNERS
    return ", ".join(owners[:_MAX_OWNERS]) + (f" and {more} more" if more > 0 else "")


def _owners(stage: Stage) -> _Owners:
    found: _Owners = {}
    for kind, symbol, rest in _HEADER.findall(stage.ir.text if stage.ir else ""):
        owner = symbol if kind == "func" else f"the module {symbol}".strip()
        found.setdefault(owner, set()).update(_names(rest))
    return found


def _names(header: str) -> list[str]:
    start = header.find(" attributes {") + len(" attributes ")
    if start < len(" attributes "):
        return []
    try:
        entries = split_commas(header[start + 1 : skip_brackets(header, start) - 1])
    except ParseError:  # A log may be cut off.
        return []
    return [entry.partition(" = ")[0].strip('"') for entry in entries]
