"""The dataflow graph of a stage, as DOT and SVG.

In the SVG, op N is the node `op-N`, and its regions are the cluster `region-N`. Whatever belongs to the op,
its block arguments too, has the class `of-op-N`. An edge has the classes `from-op-N` and `to-op-M`.
"""

import math
import re
import subprocess
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from workbench.errors import WorkbenchError
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Block, Op, OpTree, Value
from workbench.ir_diff.side import Side

MAX_NODES = 400
MAX_EDGES = 1200
LAYOUT_SECONDS = 20
#: In a neighbourhood, an op with more neighbours than this, such as a constant, leads no further.
_HUB = 8
_MAX_LABEL = 48
_STATUS_FILLS = {
    "added": "#d3f2d9",
    "removed": "#fbd9d7",
    "modified": "#fdefc3",
    "moved": "#d9e8fc",
    "replaced": "#e9dcf8",
}
#: The fill for a relative error up to each bound. NaN gets the last.
_ERROR_FILLS = (
    (0.0, "#f4f4f4"),
    (1e-6, "#fff6d6"),
    (1e-4, "#fedf9e"),
    (1e-2, "#fcb17c"),
    (math.inf, "#f58478"),
)
# Graphviz can abort, and it takes long on some graphs. So it runs in a process of its own.
_RENDER = (
    "import sys, pygraphviz; "
    "sys.stdout.buffer.write(pygraphviz.AGraph(string=sys.stdin.buffer.read().decode()).draw(format='svg', prog='dot'))"
)


@dataclass(frozen=True)
class GraphOptions:
    #: The op to centre on, where not all fit. The regions around it are open.
    focus: int | None = None
    #: The ops whose regions are closed. None: those with a body of scalar code over shaped values.
    folded: frozenset[int] | None = None
    #: By op id: `Diff.left_status` or `Diff.right_status`.
    status: Mapping[int, str] = field(default_factory=dict)
    #: By op id: the relative error of its results. It colours the graph in place of `status`.
    errors: Mapping[int, float] = field(default_factory=dict)
    max_nodes: int = 120


@dataclass(frozen=True)
class Graph:
    dot: str
    #: The ops that are drawn, and all ops whose regions are closed.
    shown: tuple[int, ...]
    folded: frozenset[int]
    #: What was left out, in a sentence.
    note: str = ""
    #: Whether only the neighbourhood of an op is drawn.
    partial: bool = False

    def svg(self) -> str:
        """One `<svg>` element."""
        command = [sys.executable, "-P", "-c", _RENDER]
        try:
            done = subprocess.run(
                command, input=self.dot.encode(), capture_output=True, timeout=LAYOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            problem = f"did not finish in {LAYOUT_SECONDS} s"
        else:
            if done.returncode == 0 and b"<svg" in done.stdout:
                svg = done.stdout[done.stdout.index(b"<svg") :].decode(errors="replace")
                return re.sub(r"<!--.*?-->\n?", "", svg, flags=re.S).replace("&#45;", "-")
            last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            problem = f"failed ({last or f'status {done.returncode}'})"
        raise WorkbenchError(f"Graphviz {problem}. Fold some regions, or export the DOT.")


def dataflow_graph(module: Snapshot, options: GraphOptions | None = None) -> Graph:
    options = options or GraphOptions()
    if module.tree is None:
        raise WorkbenchError(
            "This stage is text only, so it has no graph. Choose a compiler that reads it with --opt or --bindings."
        )
    if options.focus is not None and not 0 <= options.focus < len(module.tree.ops):
        raise WorkbenchError(
            f"There is no op {options.focus}. Choose one from 0 to {len(module.tree.ops) - 1}."
        )
    if not 1 <= options.max_nodes <= MAX_NODES:
        raise WorkbenchError(f"A graph can have from 1 to {MAX_NODES} ops, not {options.max_nodes}.")
    return _Drawing(Side(module, tokens=False), options).graph()


def _scalar_bodies(tree: OpTree) -> frozenset[int]:
    def is_shaped(op: Op) -> bool:
        return any(
            value.type.startswith(("tensor<", "memref<", "vector<")) for value in op.operands + op.results
        )

    return frozenset(
        op.id
        for op in tree.ops
        if op.regions
        and is_shaped(op)
        and not any(inner.regions or is_shaped(inner) for inner in op.children())
    )


def _quote(*lines: str) -> str:
    """A DOT string in which nothing is special. Graphviz reads entities and backslashes in labels."""

    def plain(line: str) -> str:
        short = line if len(line) <= _MAX_LABEL else line[: _MAX_LABEL - 1] + "\u2026"
        printable = "".join(char if char.isprintable() else "\ufffd" for char in short)
        return printable.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    return '"' + "\\n".join(plain(line) for line in lines if line) + '"'


def _short_type(text: str) -> str:
    return text[7:-1] if text.startswith("tensor<") else text


class _Drawing:
    def __init__(self, side: Side, options: GraphOptions) -> None:
        self.side, self.options, self.ops = side, options, side.ops
        around = {op.id for op in self.ops[options.focus or 0].ancestors()} | {0}
        self.folded = (_scalar_bodies(side.tree) if options.folded is None else options.folded) - around
        #: For each op, the node that stands for it: its own, or that of the folded op around it.
        self.nodes = list(range(len(self.ops)))
        for op, parent in enumerate(side.parents[1:], 1):
            if self.nodes[parent] in self.folded:
                self.nodes[op] = self.nodes[parent]
        self.flows: dict[tuple[Value, int], int] = {}  # (value, user) -> the node that gives it
        self.jumps: dict[tuple[int, int], None] = {}
        for user in self.ops:
            node = self.nodes[user.id]
            for value in user.operands:
                owner = value.owner.parent if isinstance(value.owner, Block) else value.owner
                if owner and (self.nodes[owner.id] != node or node not in self.folded):
                    self.flows[value, node] = self.nodes[owner.id]
            if node == user.id:
                self.jumps.update({(node, block.ops[0].id): None for block in user.successors if block.ops})
        self.status: dict[int, str] = {}
        for op, status in options.status.items():
            if self.nodes[op] == op or self.nodes[op] not in options.status:
                self.status[self.nodes[op]] = status if self.nodes[op] == op else "modified"
        self.errors: dict[int, float] = {}
        for op, error in options.errors.items():
            worst = math.inf if math.isnan(error) else error
            self.errors[self.nodes[op]] = max(worst, self.errors.get(self.nodes[op], 0.0))

    def graph(self) -> Graph:
        candidates = [op for op, node in enumerate(self.nodes) if op == node and op]
        chosen = (
            set(candidates) if len(candidates) <= self.options.max_nodes else self._neighbourhood(candidates)
        )
        shown = chosen | {around.id for op in chosen for around in self.ops[op].ancestors()}
        flows = [(v, user) for (v, user), giver in self.flows.items() if user in shown and giver in shown]
        jumps = [jump for jump in self.jumps if shown.issuperset(jump)]
        notes = []
        if partial := len(shown) <= len(candidates):
            notes.append(f"Showing {len(shown) - 1} of {len(candidates)} ops.")
        if len(flows) + len(jumps) > MAX_EDGES:
            notes.append(f"Showing {MAX_EDGES} of {len(flows) + len(jumps)} edges.")
            flows, jumps = flows[:MAX_EDGES], jumps[: max(0, MAX_EDGES - len(flows))]
        arguments: dict[int, dict[Value, str]] = defaultdict(dict)
        edges = []
        for value, user in flows:
            giver = self.flows[value, user]
            tail = f"n{giver}"
            if isinstance(value.owner, Block):
                tail = arguments[giver].setdefault(value, f"a{giver}_{len(arguments[giver])}")
            label = (
                f"label={_quote(_short_type(value.type))} "
                if "<" in value.type and value.type[0] != "!"
                else ""
            )
            edges.append(
                f'{tail} -> n{user} [{label}class="from-op-{giver} to-op-{user}" tooltip={_quote(value.type)}]'
            )
        edges += [
            f'n{a} -> n{b} [style=dashed class="control from-op-{a} to-op-{b}" tooltip=branch]'
            for a, b in jumps
        ]
        lines = [
            "digraph dataflow {",
            'graph [bgcolor=transparent fontname=Helvetica nodesep=0.25 ranksep=0.3 nslimit=4 mclimit=0.5 tooltip=" "]',
            'node [shape=box style="rounded,filled" fillcolor=white fontname=Helvetica fontsize=11 height=0.3]',
            'edge [color="#777777" fontname=Helvetica fontsize=9 arrowsize=0.6]',
            *self._inside(self.ops[0], shown, arguments),
            *edges,
            "}\n",
        ]
        drawn = tuple(sorted(shown - {0}))
        return Graph("\n".join(lines), drawn, frozenset(self.folded), " ".join(notes), partial)

    def _neighbourhood(self, candidates: list[int]) -> set[int]:
        """The ops that are the fewest edges from the focus, or else from the first op that is coloured."""
        neighbours: dict[int, dict[int, None]] = defaultdict(dict)
        for a, b in (*((user, giver) for (_, user), giver in self.flows.items()), *self.jumps):
            neighbours[a][b] = neighbours[b][a] = None
        coloured = [op for op, error in self.errors.items() if error] or list(self.status)
        start = self.options.focus or min(
            coloured or [op for op in candidates if neighbours[op]] or candidates
        )
        inside = (op for op in candidates if start < op < start + self.side.sizes[start])
        chosen, queue = {start}, deque([start])
        while queue and len(chosen) < self.options.max_nodes:
            op = queue.popleft()
            if op == start or len(neighbours[op]) <= _HUB:
                fresh = [
                    other
                    for other in sorted(neighbours[op], key=lambda n: abs(n - start))
                    if other not in chosen
                ]
                fresh = fresh[: self.options.max_nodes - len(chosen)]
                chosen.update(fresh)
                queue.extend(fresh)
            # A function has no edges of its own, so go on with what is inside it.
            if not queue and len(chosen) < self.options.max_nodes:
                queue.extend(islice((inner for inner in inside if inner not in chosen), 1))
                chosen.update(queue)
        return chosen

    def _inside(self, op: Op, shown: set[int], arguments: Mapping[int, Mapping[Value, str]]) -> Iterator[str]:
        for value, node in arguments.get(op.id, {}).items():
            name = self.side.name(value) or f"argument {value.index}"
            texts = f"label={_quote(name)} tooltip={_quote(value.type)}"
            yield f'{node} [shape=ellipse {texts} class="argument of-op-{op.id}"]'
        for inner in op.children():
            if inner.id not in shown:
                continue
            if inner.id in self.folded or not inner.children():
                yield self._node(inner)
                continue
            yield f"subgraph cluster_{inner.id} {{"
            yield f'graph [id="region-{inner.id}" class="region of-op-{inner.id}" style=rounded color="#aaaaaa"]'
            yield self._node(inner)
            yield from self._inside(inner, shown, arguments)
            yield "}"

    def _node(self, op: Op) -> str:
        classes, fill = ["op", f"of-op-{op.id}"], "white"
        lines = [
            op.name + (f" @{op.symbol}" if op.symbol else ""),
            "" if op.operands else op.attributes.get("value", ""),
        ]
        if op.id in self.folded and op.children():
            classes.append("folded")
            body = list(dict.fromkeys(inner.name.rpartition(".")[2] for inner in op.children()[:-1]))
            lines.append(f"{{{', '.join(body)}}}" if body else "")
        if op.id in self.errors:
            level = next(n for n, (bound, _) in enumerate(_ERROR_FILLS) if self.errors[op.id] <= bound)
            classes.append(f"error-{level}")
            fill = _ERROR_FILLS[level][1]
            lines.append(f"error {self.errors[op.id]:.1e}" if level else "")
        elif not self.errors and self.status.get(op.id) in _STATUS_FILLS:
            classes.append(f"status-{self.status[op.id]}")
            fill = _STATUS_FILLS[self.status[op.id]]
        focus = op.id == self.options.focus
        # The viewer writes signs before the name of an op that changed or is at fault.
        room = ' margin="0.26,0.055"' * (focus or op.id in self.status)
        return (
            f'n{op.id} [id="op-{op.id}" class="{" ".join(classes + ["focus"] * focus)}" label={_quote(*lines)} '
            f'fillcolor="{fill}" penwidth={1 + 2 * focus}{room} '
            f'tooltip="line {self.side.line(op.id) or "unknown"}"]'
        )
