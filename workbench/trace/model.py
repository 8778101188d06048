"""A trace: the module at every stage of a pipeline."""

from dataclasses import dataclass

from workbench.ir.snapshot import Snapshot
from workbench.toolchain.model import Diagnostic, Pass, Status, ToolchainInfo


@dataclass(frozen=True, eq=False)
class Stage:
    """Stage 0 is the input, and stage n the module after the nth pass."""

    index: int
    #: None for stage 0.
    step: Pass | None
    #: None if the pass left no module: it crashed or hung, or a log lacks the dump.
    #: An unchanged stage holds the very snapshot of the stage before it.
    ir: Snapshot | None
    status: Status = "ok"
    changed: bool = True
    seconds: float | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    stderr: str = ""
    #: How a crash or hang ended, such as "was killed by SIGSEGV".
    ending: str = ""
    statistics: tuple[tuple[str, int], ...] = ()
    #: In a log, the symbol that this dump is about.
    symbol: str | None = None
    #: And that of the op at the top level in which it stands: a function, or the executable of a dispatch.
    holder: str | None = None
    #: The modules between the stage before and this one that are no stages. They tell how a signature changed.
    via: tuple[Snapshot, ...] = ()

    @property
    def name(self) -> str:
        return self.step.name if self.step else "input"


@dataclass(frozen=True, eq=False)
class Trace:
    stages: tuple[Stage, ...]
    #: The whole flattened pipeline. Longer than the stages if a pass failed.
    passes: tuple[Pass, ...]
    toolchain: ToolchainInfo
    #: The user's file, as they typed it.
    input_name: str
    #: The line in that file of each op of stage 0, by op id; 0 where unknown. Empty for bytecode.
    input_lines: tuple[int, ...] = ()
    #: Whether locations hold lineage labels. If not, lineage rests on structure alone.
    relocated: bool = True
    #: What the reader should know, in sentences.
    notes: tuple[str, ...] = ()
    #: What keeps the trace from standing for the whole pipeline, in sentences: a log that is cut off,
    #: or stepping that does not end where the unsplit pipeline does. With any, the verdict is not "ok".
    gaps: tuple[str, ...] = ()
    #: Whether the stages are the dumps of one run of a module's pipeline. Its passes may not run by themselves.
    dumped: bool = False

    @property
    def failed(self) -> Stage | None:
        return next((stage for stage in self.stages if stage.status != "ok"), None)
