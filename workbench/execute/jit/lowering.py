"""Lowers one stage to the LLVM dialect, with its own toolchain if it can, and says what is in the way."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workbench.errors import InvalidPipeline, UnreadableModule
from workbench.execute.jit.keep_alive import keep_unused_values
from workbench.execute.jit.kernels import launches_to_loops
from workbench.execute.jit.pipelines import DIALECTS, reference_pipeline
from workbench.execute.jit.prepare import prepare
from workbench.execute.jit.rewrites import rewrite
from workbench.execute.jit.taps import Tap, add_taps
from workbench.execute.model import RunOptions, Unsupported
from workbench.ir.attributes import integer
from workbench.ir.constants import Constants
from workbench.ir.locations import file_positions, labels
from workbench.ir.printer import print_tree
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op
from workbench.monitor import Monitor
from workbench.toolchain import native
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.model import Limits, Source
from workbench.toolchain.pipeline.expand import expand
from workbench.toolchain.pipeline.syntax import parse_pipeline

#: The first op of a line, unless LLVM can take it.
_LEFT_OVER = re.compile(
    r'^ +(?:%[^=\n]*= )?"?(?!llvm\.|omp\.|x86(?:vector)?\.|arm_neon\.)([a-z_]\w*\.[\w.]+|unrealized_conversion_cast)',
    re.M,
)
_TYPES = re.compile(r".* : (.{1,80}) loc\(")
_DEVICE_DIALECTS = ("gpu", "nvvm", "nvgpu", "rocdl", "amdgpu", "xegpu", "xevm")
_ASSUMED = re.compile(r'"align"\(%[\w#]+, (%\w+)')
_ARGUMENT_ALIGNMENT = 64
_LABEL = re.compile(r'"wb-stage-0":(\d+):')
_ERROR = re.compile(r"^(.*?)error: (.*)", re.M)
#: A time limit that suits a pass or a run may be too short to lower and compile a large model.
_LEAST_SECONDS, _CHARACTERS_A_SECOND = 20.0, 5000


@dataclass(frozen=True)
class Lowered:
    """A module in the LLVM dialect. Its labels are the ids of ops in the stage."""

    text: str
    constants: Constants
    #: The toolchain that lowered it.
    toolchain: Toolchain
    #: The name of each op that a label stands for.
    names: dict[int, str]
    #: The ops that allocate in the stage itself. Others do so only because they were lowered.
    allocators: frozenset[int]
    #: What the buffers of arguments get: as much as the stage assumes of any buffer.
    alignment: int


def own_work(limits: Limits, text: str) -> Limits:
    """The limits of lowering and compiling a module."""
    seconds = _LEAST_SECONDS + len(text) // _CHARACTERS_A_SECOND
    return Limits(max(limits.seconds, seconds), max(limits.memory_mb, Limits().memory_mb))


def labelled_op(text: str, start: int = 0) -> int | None:
    """The op that the first label in `text` names."""
    found = _LABEL.search(text, start)
    return int(found[1]) if found else None


def describe_errors(errors: str) -> tuple[str, int | None]:
    """The first of MLIR's errors, and its op."""
    found = _ERROR.search(errors)
    if not found:
        return errors.strip()[-300:], None
    place = re.search(r'wb-stage-0"?:(\d+):', found[1])
    return re.sub(r"^(?:\S+: )?error: ", "", found[2])[:300], int(place[1]) if place else None


class Lowering:
    def __init__(
        self, ir: Snapshot, entries: Sequence[str], taps: Sequence[Tap], options: RunOptions, monitor: Monitor
    ) -> None:
        self.taps = taps
        self.ir, self.entries, self.options, self.monitor = ir, entries, options, monitor
        self.limits = own_work(options.limits, ir.text)
        self.names: dict[int, str] = {}
        self.allocators: set[int] = set()

    def with_toolchain(self, toolchain: Toolchain, alternative: bool) -> Lowered:
        return self._lower(toolchain, self.ir, self._own_id, alternative)

    def from_custom_form(self, alternative: bool) -> Lowered:
        """In the default toolchain. The generic form does not cross versions, but the custom form often does."""
        toolchain = default_toolchain()
        try:
            read = toolchain.apply(Source(self.ir.text), (), self.limits, self.monitor, self.ir.constants)
        except UnreadableModule:
            raise Unsupported("no toolchain here can read this stage") from None
        if read.status != "ok" or read.ir is None:
            raise Unsupported("the default toolchain finds this stage invalid", obstacle="failure")
        first_on_line: dict[int, int] = {}
        for op, (line, _) in sorted(self.ir.structure.spans.items() if self.ir.structure else ()):
            first_on_line.setdefault(line, op)

        def by_line(op: Op) -> int | None:
            ids = (first_on_line.get(position.line) for position in file_positions(op.location))
            found = next(ids, None)
            return self._own_id(self.ir.tree.ops[found]) if found is not None and self.ir.tree else None

        return self._lower(toolchain, read.ir, by_line, alternative)

    def _own_id(self, op: Op) -> int:
        self.names[op.id] = op.name
        gives_buffer = any(value.type.startswith("memref<") for value in op.results)
        if op.name == "llvm.call" or (gives_buffer and not op.name.startswith("bufferization.to_")):
            self.allocators.add(op.id)
        return op.id

    def _lower(
        self, toolchain: Toolchain, ir: Snapshot, origin: Callable[[Op], int | None], alternative: bool
    ) -> Lowered:
        module = prepare(ir, self.entries, origin)
        add_taps(module, self.taps, _label_of)
        if self.options.lowering:
            module = prepare(self._users_lowering(toolchain, module), self.entries, _label_of)
        keep_unused_values(module)
        launches_to_loops(module)
        rewrite(module)
        passes = reference_pipeline(module, alternative=alternative)
        try:
            text = native.lower(
                toolchain, print_tree(module, locations=True), passes, self.limits, self.monitor
            )
        except native.LoweringFailed as failure:
            raise self._failed(module, *describe_errors(str(failure))) from None
        if left := list(_LEFT_OVER.finditer(text)):
            raise self._left_over(left)
        return Lowered(
            text,
            self.ir.constants,
            toolchain,
            self.names,
            frozenset(self.allocators),
            _assumed_alignment(module, text),
        )

    def _failed(self, module: Op, message: str, blocker: int | None) -> Unsupported:
        """An op of an unknown dialect is in the way if the error is at it, around it or at a user of it."""
        suspects = [
            suspect
            for op in module.walk()
            if _label_of(op) == blocker
            for suspect in (*op.walk(), *(value.owner for value in op.operands))
        ]
        for op in suspects if blocker is not None else module.walk():
            if isinstance(op, Op) and op.dialect not in DIALECTS and op.name != "gpu.module":
                return _no_lowering(op.name, _label_of(op))
        at = f" at {self.names[blocker]}" if blocker in self.names else ""
        return Unsupported(f"the reference lowering fails{at}: {message}", blocker, obstacle="failure")

    def _left_over(self, left: Sequence[re.Match[str]]) -> Unsupported:
        """An op of an unknown dialect keeps its neighbours from being lowered, and casts only join the rest."""
        first = min(left, key=lambda op: ("unrealized" in op[1], op[1].partition(".")[0] in DIALECTS))
        blocker = labelled_op(first.string, first.start())
        source = self.names.get(blocker, first[1]) if blocker is not None else first[1]
        types = _TYPES.match(first.string, first.end())
        details = f" ({types[1]})" if types and first[1].partition(".")[0] in DIALECTS else ""
        return _no_lowering(
            first[1], blocker, details + f", which it makes of {source}" * (source != first[1])
        )

    def _users_lowering(self, toolchain: Toolchain, module: Op) -> Snapshot:
        passes = expand(toolchain, parse_pipeline(self.options.lowering))[0]
        source = Source(print_tree(module, locations=True))
        try:
            outcome = toolchain.apply(source, passes, self.limits, self.monitor, self.ir.constants)
        except (UnreadableModule, InvalidPipeline) as error:
            raise Unsupported(
                f"the given lowering cannot start: {str(error).splitlines()[0]}", obstacle="failure"
            ) from None
        if outcome.status == "ok" and outcome.ir:
            return outcome.ir
        error_ = next((each for each in outcome.diagnostics if each.severity == "error"), None)
        cause = error_.message if error_ else outcome.ending or "a pass reported failure"
        raise Unsupported(
            f"the given lowering fails: {cause}",
            error_.op.op if error_ and error_.op else None,
            obstacle="failure",
        )


def _assumed_alignment(module: Op, lowered: str) -> int:
    asked = [
        integer(op.attributes["alignment"]) for op in module.walk() if op.name == "memref.assume_alignment"
    ]
    for assumption in _ASSUMED.finditer(lowered):
        start = lowered.rfind(f" {assumption[1]} = ", 0, assumption.start())
        asked += map(int, re.findall(r"^ \S+ = llvm.mlir.constant\((\d+) :", lowered[start : start + 100]))
    return max([_ARGUMENT_ALIGNMENT, *asked])


def _label_of(op: Op) -> int | None:
    return next((ref.op for ref in labels(op.location)), None)


def _no_lowering(name: str, op: int | None, details: str = "") -> Unsupported:
    dialect = name.partition(".")[0]
    is_custom = dialect not in {*DIALECTS, *_DEVICE_DIALECTS, "unrealized_conversion_cast"}
    return Unsupported(
        f"the reference lowering cannot lower {name}{details}" + "; give passes that do" * is_custom,
        op,
        obstacle="device" if dialect in _DEVICE_DIALECTS else "op",
    )
