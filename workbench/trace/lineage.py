"""Where each op came from, and what becomes of it.

Labels in locations are the first evidence. The diff of two stages adds what labels miss: ops that were
merged or fused, and ops without a location. Those links are marked as inferred.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from workbench.errors import WorkbenchError
from workbench.ir.locations import FilePosition, OpRef, labels
from workbench.ir.origin import Origin, inlined, origin_in
from workbench.ir.scan import quote
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op, OpTree
from workbench.ir_diff import Diff, diff
from workbench.trace.model import Trace
from workbench.trace.origins import Origins, infer_origins

CACHED_DIFFS = 8
CACHED_STAGES = 64


@dataclass(frozen=True)
class Link:
    ref: OpRef
    #: Whether structure found it, at any step of the way, and not a location.
    inferred: bool = False


class Lineage:
    """Computes on demand, and may be used from several threads.

    An op of a stage that changed nothing is the same op as in the stage before. Results name it by the
    stage that last changed the module.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        #: For each stage, the first that has the same module.
        self._homes: list[int] = []
        for index, stage in enumerate(trace.stages):
            repeats = index and stage.ir is not None and stage.ir is trace.stages[index - 1].ir
            self._homes.append(self._homes[-1] if repeats else index)
        # Two threads may both compute an entry, but neither waits for the other's large diff.
        self._diff = lru_cache(CACHED_DIFFS)(self._compute_diff)
        self._origins = lru_cache(CACHED_STAGES)(self._compute_origins)
        self._labels = lru_cache(CACHED_STAGES)(self._read_labels)

    def diff(self, a: int, b: int) -> Diff:
        """From stage `a` to stage `b`, in either order and at any distance."""
        self._module(a), self._module(b)
        return self._diff(self._homes[a], self._homes[b])

    def origins(self, ref: OpRef) -> tuple[Link, ...]:
        """The ops that it came from, in the module as it was before its last change. The main one is first."""
        ref = self._home(ref)
        previous = self._previous(ref.stage)
        if previous is None:
            return ()
        return tuple(Link(OpRef(previous, op), guess) for op, guess in self._origins(ref.stage).links[ref.op])

    def history(self, ref: OpRef) -> tuple[Link, ...]:
        """All that it came from, from the latest stage back to the input."""
        found: list[Link] = []
        front = {self._home(ref): False}
        while front:
            earlier: dict[OpRef, bool] = {}
            for at, inferred in front.items():
                for link in self.origins(at):
                    earlier[link.ref] = earlier.get(link.ref, True) and (inferred or link.inferred)
            found += [Link(*item) for item in earlier.items()]
            front = earlier
        return tuple(found)

    def descendants(self, ref: OpRef) -> tuple[Link, ...]:
        """All that it becomes, stage by stage."""
        ref = self._home(ref)
        found: list[Link] = []
        front = {ref.op: False}
        for stage in self._later(ref.stage):
            heirs = self._origins(stage).heirs
            later: dict[int, bool] = {}
            for op, inferred in front.items():
                for heir, guess in heirs.get(op, ()):
                    later[heir] = later.get(heir, True) and (inferred or guess)
            found += [Link(OpRef(stage, op), inferred) for op, inferred in sorted(later.items())]
            if not (front := later):
                break
        return tuple(found)

    def made_by(self, ref: OpRef) -> int:
        """The stage in which it first stands, however it was moved or modified since. 0: the input."""
        ref = self._home(ref)
        while (previous := self._previous(ref.stage)) is not None:
            before = self._only_namesake(ref, previous)
            if before is None:
                before = self._origins(ref.stage).survivors.get(ref.op)
            if before is None:
                break
            ref = OpRef(previous, before)
        return ref.stage

    def touched_by(self, ref: OpRef) -> tuple[int, ...]:
        """The stages whose pass changed this op, what it came from, or what it becomes."""
        ref = self._home(ref)
        stages = set()
        for at in (ref, *(link.ref for link in self.history(ref))):
            if self._previous(at.stage) is not None and at.op in self._origins(at.stage).touched_after:
                stages.add(at.stage)
        following = dict(zip([ref.stage, *self._later(ref.stage)], self._later(ref.stage), strict=False))
        for at in (ref, *(link.ref for link in self.descendants(ref))):
            if at.stage in following and at.op in self._origins(following[at.stage]).touched_before:
                stages.add(following[at.stage])
        return tuple(sorted(stages))

    def root(self, ref: OpRef) -> Link | None:
        """The op of the input that it mainly goes back to. Needs a diff only where a label is missing."""
        link = Link(self._home(ref))
        while link.ref.stage > 0:
            if named := self._named(link.ref.stage, self._op(link.ref)):
                link = Link(named[0], link.inferred)
            elif origins := self.origins(link.ref):
                link = Link(origins[0].ref, True)
            else:
                return None
        return link

    def source(self, ref: OpRef) -> FilePosition | None:
        """The line of the user's input that it goes back to."""
        lines = self.trace.input_lines
        root = self.root(ref) if lines else None
        line = lines[root.ref.op] if root and root.ref.op < len(lines) else 0
        return FilePosition(self.trace.input_name, line) if line else None

    def origin(self, ref: OpRef) -> Origin | None:
        """Where it stands in the program that the input was exported from."""
        if (self.trace.relocated or self.trace.toolchain.kind == "log") and not self.has_origins:
            return None
        while True:
            ref = self._home(ref)
            op = self._op(ref)
            if found := origin_in(op.location, self.trace.input_name):
                return found
            named = self._named(ref.stage, op)
            if len(named) > 1 and op.location.startswith("callsite("):
                return inlined([origin for each in named if (origin := self.origin(each))])
            earlier = named or [link.ref for link in self.origins(ref)]
            if earlier:
                ref = earlier[0]
            elif op.parent and not op.parent.symbol and op.parent.parent:
                ref = OpRef(ref.stage, op.parent.id)
            else:
                return None

    @cached_property
    def has_origins(self) -> bool:
        """Whether the input came with any."""
        ir = next((stage.ir for stage in self.trace.stages if stage.ir), None)
        locations = {op.location for op in ir.tree.ops} if ir and ir.tree else ()
        return any(origin_in(location, self.trace.input_name) for location in locations)

    def user_location(self, ref: OpRef) -> str | None:
        """What stands in the `loc(...)` that the input gave the op it goes back to."""
        root = self.root(ref)
        location = self._op(root.ref).location if root else "unknown"
        source = self.source(ref)
        # MLIR's parser gives the place in the input itself to an op that has no location.
        own = rf"{re.escape(quote(self.trace.input_name))}:{source.line if source else 0}:\d+"
        return None if location == "unknown" or re.fullmatch(own, location) else location

    def _module(self, stage: int) -> Snapshot:
        if not 0 <= stage < len(self.trace.stages):
            raise WorkbenchError(
                f"There is no stage {stage}. Choose one from 0 to {len(self.trace.stages) - 1}."
            )
        found = self.trace.stages[stage]
        if found.ir is None:
            raise WorkbenchError(f"Stage {stage} ({found.name}) left no module. Choose another stage.")
        return found.ir

    def _tree(self, stage: int) -> OpTree:
        tree = self._module(stage).tree
        if tree is None:
            raise WorkbenchError(
                f"Stage {stage} is text only, so its ops cannot be followed. "
                "Choose a compiler that reads it with --opt or --bindings."
            )
        return tree

    def _op(self, ref: OpRef) -> Op:
        ops = self._tree(ref.stage).ops
        if not 0 <= ref.op < len(ops):
            raise WorkbenchError(
                f"Stage {ref.stage} has no op {ref.op}. Choose one from 0 to {len(ops) - 1}."
            )
        return ops[ref.op]

    def _home(self, ref: OpRef) -> OpRef:
        self._op(ref)
        return OpRef(self._homes[ref.stage], ref.op)

    def _has_tree(self, stage: int) -> bool:
        module = self.trace.stages[stage].ir
        return self._homes[stage] == stage and module is not None and module.tree is not None

    def _previous(self, stage: int) -> int | None:
        return next((earlier for earlier in range(stage - 1, -1, -1) if self._has_tree(earlier)), None)

    def _later(self, stage: int) -> list[int]:
        return [later for later in range(stage + 1, len(self._homes)) if self._has_tree(later)]

    def _named(self, stage: int, op: Op) -> list[OpRef]:
        """The labels of an op. The user's input may hold text that looks like one, so each is checked."""
        if not self.trace.relocated:
            return []
        return [
            OpRef(self._homes[ref.stage], ref.op)
            for ref in labels(op.location)
            if ref.stage < stage
            and self._has_tree(self._homes[ref.stage])
            and ref.op < len(self._tree(ref.stage).ops)
        ]

    def _read_labels(self, stage: int) -> Mapping[int, tuple[int, ...]]:
        """For each op, the ops of the previous module that its location names."""
        previous = self._previous(stage)
        named = ((op.id, self._named(stage, op)) for op in self._tree(stage).ops)
        return {
            op: ids for op, refs in named if (ids := tuple(ref.op for ref in refs if ref.stage == previous))
        }

    def _only_namesake(self, ref: OpRef, previous: int) -> int | None:
        """The op of the same name that its label names, unless the pass made copies of that one."""
        op = self._op(ref)
        named = self._named(ref.stage, op)
        if len(named) != 1 or named[0].stage != previous or self._op(named[0]).name != op.name:
            return None
        copies = sum(
            other.location == op.location and other.name == op.name for other in self._tree(ref.stage).ops
        )
        return named[0].op if copies == 1 else None

    def _hints(self, a: int, b: int) -> Mapping[int, tuple[int, ...]]:
        if a >= b or not (self.trace.relocated and self._has_tree(a) and self._has_tree(b)):
            return {}
        hints, stage = self._labels(b), self._previous(b)
        while stage is not None and stage > a:
            step = self._labels(stage)
            hints = {op: step[ids[0]] for op, ids in hints.items() if ids[0] in step}
            stage = self._previous(stage)
        return hints

    def _compute_diff(self, a: int, b: int) -> Diff:
        return diff(self._module(a), self._module(b), self._hints(a, b))

    def _compute_origins(self, stage: int) -> Origins:
        previous = self._previous(stage)
        assert previous is not None
        return infer_origins(self._tree(stage), self._labels(stage), self._diff(previous, stage))
