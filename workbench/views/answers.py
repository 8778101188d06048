"""Answers the viewer's questions. A widget asks as the user goes; a report holds the answers ready."""

import re
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.outputs import named_outputs
from workbench.ir.attributes import Array
from workbench.ir.locations import OpRef
from workbench.ir.origin import Origin
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op
from workbench.ir_diff import diff, text_diff
from workbench.ir_diff.model import Diff
from workbench.localize.model import Triage
from workbench.localize.stage.layer_errors import layer_errors
from workbench.localize.stage.op_errors import op_errors
from workbench.localize.stage.values import OpValue, nearest_value
from workbench.monitor import Monitor
from workbench.trace.lineage import Lineage
from workbench.trace.model import Trace
from workbench.views.arrays import ArrayPair
from workbench.views.graph import GraphOptions, dataflow_graph
from workbench.views.outline import functions
from workbench.views.overview import line_of, overview, stage_detail
from workbench.views.packed_diff import PackedDiff, pack
from workbench.views.wire import Json

T = TypeVar("T")
#: The methods of `Answers` that the viewer may call, and those of them that never take long.
QUICK = frozenset({"overview", "page", "length"})
QUESTIONS = QUICK | {
    *("stage", "functions", "find", "occurrences", "summary", "diff", "marks"),
    *("ops", "links", "sources", "layers", "graph", "arrays", "value", "block"),
}


def _search_pattern(query: str) -> re.Pattern[str]:
    """A query that ends in a digit is a type, a name or a number: `f16` finds `4xf16`, but not `bf16`."""
    pattern = literal = re.escape(query)
    if re.search(r"\d$", query):
        # What precedes is checked second, so that the search can skip ahead to the literal text.
        if re.match(r"[a-zA-Z]", query):
            pattern += rf"(?:(?<![a-z]{literal})|(?<=[\d?\]*]x{literal}))"
        elif re.match(r"\d", query):
            pattern += rf"(?<!\d{literal})"
        pattern += r"(?!\d)"
    return re.compile(pattern, re.I)


class _Memo:
    """Keeps the latest results. A thread that wants one that is being computed waits for it."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._slots: OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            lock, held = self._slots.setdefault(key, (threading.Lock(), []))
            self._slots.move_to_end(key)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with lock:
            if not held:
                held.append(compute())
            result: T = held[0]
            return result


class Answers:
    """About one or more runs, each under a number. The shapes of the answers are in static/types.d.ts."""

    def __init__(self, page_size: int, monitor: Monitor | None = None) -> None:
        self.page_size, self._monitor = page_size, monitor or Monitor()
        #: Gives the line of Python to show for an origin.
        self.quote: Callable[[Origin], str] = Origin.code
        self.triages: dict[int, Triage] = {}
        self._lineages: dict[int, Lineage] = {}
        self._texts, self._diffs, self._arrays = _Memo(512), _Memo(128), _Memo(4)

    def add(self, run: int, subject: Trace | Triage) -> None:
        """A number that is used again must be for the same stages, with more of them or more checks."""
        trace = subject if isinstance(subject, Trace) else subject.trace
        if run not in self._lineages or self._lineages[run].trace is not trace:
            self._lineages[run] = Lineage(trace)
        if isinstance(subject, Triage):
            self.triages[run] = subject

    def lineage(self, run: int) -> Lineage:
        return self._lineages[run]

    def finished(self, run: int) -> Triage:
        if run not in self.triages:
            raise WorkbenchError("This run has not finished. Choose an earlier run, or start a new one.")
        return self.triages[run]

    def module(self, run: int, stage: int) -> Snapshot:
        ir = self.lineage(run).trace.stages[stage].ir
        if ir is None:
            raise WorkbenchError(f"Stage {stage} has no IR. Choose another stage.")
        return ir

    def overview(self, run: int) -> Json:
        return overview(self.lineage(run).trace, self.triages.get(run)) | {
            "run": run,
            "pageSize": self.page_size,
            "layers": run in self.triages and self.lineage(run).has_origins,
        }

    def stage(self, run: int, stage: int) -> Json:
        triage = self.triages.get(run)
        return stage_detail(self.lineage(run).trace, stage, triage.checks[stage].run if triage else None)

    def _line_starts(self, run: int, stage: int) -> Array:
        """Where each line starts, and where one more would."""

        def compute() -> Array:
            lines = self.module(run, stage).text.removesuffix("\n").split("\n")
            return np.concatenate([[0], np.cumsum(np.fromiter(map(len, lines), np.int64) + 1)])

        return self._texts.get(("lines", run, stage), compute)

    def length(self, run: int, stage: int) -> int:
        return len(self._line_starts(run, stage)) - 1

    def page(self, run: int, stage: int, page: int) -> list[str]:
        starts = self._line_starts(run, stage)[page * self.page_size :][: self.page_size + 1]
        return self.module(run, stage).text[starts[0] : starts[-1] - 1].split("\n") if len(starts) > 1 else []

    def functions(self, run: int, stage: int) -> list[Json]:
        text = self.module(run, stage).text
        return self._texts.get(("functions", run, stage), lambda: list(map(asdict, functions(text))))

    def find(self, run: int, stage: int, query: str) -> list[int]:
        """The lines that hold `query`, in any case."""
        places = [match.start() for match in _search_pattern(query).finditer(self.module(run, stage).text)]
        lines: list[int] = np.unique(np.searchsorted(self._line_starts(run, stage), places, "right")).tolist()
        return lines

    def occurrences(self, run: int, stages: Sequence[int], query: str) -> list[int]:
        return [len(self.find(run, stage, query)) for stage in stages]

    def previous(self, run: int, stage: int) -> int | None:
        """The stage that owns the latest text before this one."""
        stages = self.lineage(run).trace.stages
        owner = next((at for at in reversed(range(stage)) if stages[at].ir), None)
        while owner and stages[owner - 1].ir is stages[owner].ir:
            owner -= 1
        return owner

    def summary(self, run: int, stage: int) -> Json:
        """Also readies what the IR pane will ask for, so that a step to this stage does not wait."""
        self.functions(run, stage)
        lines, previous, tree = (
            self.length(run, stage),
            self.previous(run, stage),
            self.module(run, stage).tree,
        )
        if previous is not None:
            text = self.packed(run, stage, run, previous, False).summary
        else:
            text = f"{len(tree.ops) - 1:,} ops" if tree else f"{lines:,} lines"
        return {"text": text, "dialects": Counter(op.dialect for op in tree.ops[1:]) if tree else {}}

    def _changes(self, run: int, stage: int, base_run: int, base: int) -> Diff:
        if run == base_run:
            return self.lineage(run).diff(base, stage)
        return diff(self.module(base_run, base), self.module(run, stage))

    def packed(self, run: int, stage: int, base_run: int, base: int, plain: bool) -> PackedDiff:
        def compute() -> PackedDiff:
            if plain:
                return pack(text_diff(self.module(base_run, base), self.module(run, stage)), self.page_size)
            return pack(self._changes(run, stage, base_run, base), self.page_size)

        return self._diffs.get((run, stage, base_run, base, plain), compute)

    def diff(self, run: int, stage: int, base_run: int, base: int, plain: bool) -> Json:
        packed = self.packed(run, stage, base_run, base, plain)
        return {"runs": packed.runs, "notice": packed.notice, "summary": packed.summary}

    def marks(
        self, run: int, stage: int, base_run: int, base: int, plain: bool, side: str, page: int
    ) -> object:
        return self.packed(run, stage, base_run, base, plain).marks.get((side, page), {})

    def ops(self, run: int, stage: int) -> Json | None:
        ir = self.module(run, stage)
        if not ir.tree or not ir.structure:
            return None
        ops, names = ir.tree.ops, dict[str, int]()
        name = np.array([names.setdefault(op.name, len(names)) for op in ops], np.int32)
        first, last = np.array([ir.structure.spans.get(op.id, (0, 0)) for op in ops], np.int32).T
        return {"names": list(names), "name": name, "first": first, "last": last}

    def links(self, run: int, stage: int) -> Json | None:
        lineage, previous, tree = self.lineage(run), self.previous(run, stage), self.module(run, stage).tree
        if previous is None or not tree or not self.module(run, previous).tree:
            return None
        changed = lineage.diff(previous, stage)
        edges = [
            (
                link.ref.op,
                op,
                link.inferred + 2 * (op in changed.right_status or link.ref.op in changed.left_status),
            )
            for op in range(len(tree.ops))
            for link in lineage.origins(OpRef(stage, op))
        ]
        before, after, flags = np.array(edges, np.int32).reshape(-1, 3).T
        return {"previous": previous, "before": before, "after": after, "flags": flags.astype(np.uint8)}

    def sources(self, run: int) -> list[str]:
        """For each op of the input: its layer and line of Python, or else its line and location in the user's file."""
        lineage = self.lineage(run)
        input_module = lineage.trace.stages[0].ir

        @cache
        def with_code(origin: Origin) -> str:
            return ": ".join(filter(None, (str(origin), self.quote(origin))))

        def place(ref: OpRef) -> str:
            if origin := lineage.origin(ref):
                return with_code(origin)
            given = lineage.user_location(ref)
            return f"{lineage.source(ref) or ''}{f' loc({given[:200]})' if given else ''}".strip()

        return (
            [place(OpRef(0, op.id)) for op in input_module.tree.ops]
            if input_module and input_module.tree
            else []
        )

    def layers(self, run: int, stage: int) -> list[Json]:
        lineage = self.lineage(run)
        rows = self._texts.get(
            ("layers", run, stage), partial(layer_errors, self.finished(run), lineage, stage, self._monitor)
        )
        return [
            {
                "origin": str(row.origin),
                "code": self.quote(row.origin),
                "error": row.error,
                "op": row.op,
                "line": line_of(lineage.trace, OpRef(stage, row.op)),
                "grows": row.grows,
            }
            for row in rows
        ]

    def graph(
        self,
        run: int,
        stage: int,
        focus: int | None,
        folded: list[int] | None,
        by_error: bool,
        base: Json | None = None,
    ) -> Json:
        """Coloured against `base`, a `Side` of static/types.d.ts, or else against the stage before."""
        options = GraphOptions(focus, None if folded is None else frozenset(folded))
        base_run, before = (base["run"], base["stage"]) if base else (run, self.previous(run, stage))
        if before is not None and (base_run, before) != (run, stage):
            changed = self._changes(run, stage, base_run, before)
            options = replace(options, status=changed.right_status)
            if by_error:
                if base_run != run:
                    raise WorkbenchError(
                        "Errors are measured within one run. Compare with a stage of this one."
                    )
                errors = partial(op_errors, self.finished(run), before, stage, changed, self._monitor)
                key = ("errors", run, stage, before)
                options = replace(options, status={}, errors=self._texts.get(key, errors))
        graph = dataflow_graph(self.module(run, stage), options)
        return {
            "svg": graph.svg(),
            "dot": graph.dot,
            "folded": sorted(graph.folded),
            "notice": graph.note,
            "partial": graph.partial,
        }

    def _value(self, run: int, stage: int, op: int) -> tuple[OpValue, OpValue | None, list[ArrayPair]]:
        triage, previous = self.finished(run), self.previous(run, stage)

        def compute() -> tuple[OpValue, OpValue | None, list[ArrayPair]]:
            before = None if previous is None else (previous, self.lineage(run).diff(previous, stage))
            new, old = nearest_value(triage, OpRef(stage, op), before, self._monitor)
            pairs = [
                ArrayPair(now.name, now.array, then.array, now.undefined, then.undefined, is_before=True)
                if then
                else ArrayPair(now.name, now.array, undefined=now.undefined)
                for now, then in new.beside(old)
            ]
            return new, old if any(pair.compared for pair in pairs) else None, pairs

        return self._arrays.get((triage, stage, op), compute)

    def value(self, run: int, stage: int, op: int) -> Json:
        """`OpValue` of static/types.d.ts."""
        (new, old, pairs), previous = self._value(run, stage, op), self.previous(run, stage)

        def place(at: int, op: Op) -> Json:
            return {"stage": at, "op": op.id, "name": op.name, "line": self.module(run, at).line(op)}

        tree, around = self.module(run, stage).tree, new.op.parent
        assert tree
        return {
            "asked": place(stage, tree.ops[op]),
            "op": place(stage, new.op),
            "around": place(stage, around) if around and around.parent else None,
            "before": place(previous, old.op) if old and previous is not None else None,
            "arrays": [pair.info for pair in pairs],
        }

    def pairs(self, run: int, stage: int, op: int | None) -> list[ArrayPair]:
        """The outputs of a stage beside the expected ones, or the value of an op beside that before the pass."""
        if op is not None:
            return self._value(run, stage, op)[2]
        triage = self.finished(run)
        ran = triage.checks[stage].run

        def compute() -> list[ArrayPair]:
            outputs = named_outputs(ran) if ran else {}
            return [
                ArrayPair(name, np.asarray(array), triage.expected.get(name))
                for name, array in outputs.items()
            ]

        return self._arrays.get((triage, stage, None), compute)

    def arrays(self, run: int, stage: int, op: int | None) -> list[Json]:
        return [pair.info for pair in self.pairs(run, stage, op)]

    def block(
        self, run: int, stage: int, op: int | None, name: str, origin: list[int], extent: list[int]
    ) -> Json:
        return next(pair for pair in self.pairs(run, stage, op) if pair.name == name).block(origin, extent)
