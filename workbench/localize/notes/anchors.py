"""Passes nested in an op that is not there. MLIR takes any name for an anchor, and then skips the passes."""

import difflib
import re
from collections.abc import Iterator, Sequence

from workbench.errors import InvalidPipeline
from workbench.localize.explain import wording
from workbench.localize.model import Note
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.syntax import IMPLICIT
from workbench.trace.model import Trace

_ALWAYS_FOUND = ("any", "builtin.module", *IMPLICIT)
#: Near enough for one slip in "func.func", and not for two real ops such as "tt.func" and "tf.func".
_SLIP = 0.88
_WITH_SYMBOL = re.compile(r'^ *(?:([\w.]+\.\w+) (?:\w+ )*@|"([\w.]+)"\(\) .*\bsym_name = )', re.M)


def refuse_misspelt_anchors(passes: Sequence[Pass], text: str) -> None:
    """`text` is the input. An anchor that is just not in it may still be made by a pass."""
    absent = [name for name in _anchors(passes) if not _mentions(text, name)]
    present = {custom or generic for custom, generic in _WITH_SYMBOL.findall(text)} if absent else set()
    for name in absent:
        if near := difflib.get_close_matches(name, sorted(present), n=1, cutoff=_SLIP):
            raise InvalidPipeline(
                f"The module has no op {name}, so MLIR would skip the passes in {name}(...). "
                f"Did you mean {near[0]!r}?"
            )


def anchor_notes(trace: Trace) -> Iterator[Note]:
    for name in _anchors(trace.passes) if trace.toolchain.kind != "log" else ():
        nested = [stage for stage in trace.stages if stage.step and name in stage.step.anchor]
        if nested and all(
            not stage.changed and stage.ir and not _mentions(stage.ir.text, name) for stage in nested
        ):
            passes = wording.pass_list(trace, [stage.index for stage in nested])
            yield Note("anchor", f"There was no {name}, so these ran on nothing: {passes}.", nested[0].index)


def _anchors(passes: Sequence[Pass]) -> list[str]:
    return list(dict.fromkeys(name for step in passes for name in step.anchor if name not in _ALWAYS_FOUND))


def _mentions(text: str, op: str) -> bool:
    return bool(re.search(rf"{re.escape(op)}(?<![\w.]{re.escape(op)})(?![\w.])", text))
