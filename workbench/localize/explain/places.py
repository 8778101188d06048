"""Points at an op in a way that a reader can follow."""

from workbench.ir.locations import OpRef
from workbench.localize.model import Place
from workbench.trace.lineage import Lineage
from workbench.trace.model import Trace

_MAX_LINE = 400


class Places:
    def __init__(self, trace: Trace) -> None:
        self.trace, self.lineage = trace, Lineage(trace)

    def of(self, role: str, stage: int, op: int | None, inferred: bool = False) -> list[Place]:
        """The place of an op, or none if the op is unknown."""
        ir = self.trace.stages[stage].ir
        if op is None or not ir or not ir.tree or not 0 <= op < len(ir.tree.ops):
            return []
        ref, line = OpRef(stage, op), ir.line(ir.tree.ops[op])
        text = ir.text.split("\n", line)[line - 1].strip() if line else ""
        text = text if len(text) <= _MAX_LINE else text[:_MAX_LINE] + " ..."
        name, source, origin = ir.tree.ops[op].name, self.lineage.source(ref), self.lineage.origin(ref)
        return [Place(role, ref, name, line, text, source, inferred, origin, origin.code() if origin else "")]

    def with_origin(self, stage: int, op: int | None) -> list[Place]:
        """An op, and the op of the stage before that it came from."""
        places = self.of("op", stage, op)
        links = self.lineage.origins(places[0].ref) if places and stage else ()
        return places + [
            p for link in links[:1] for p in self.of("came from", link.ref.stage, link.ref.op, link.inferred)
        ]
