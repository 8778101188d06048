"""What a triage starts from. Each kind of input knows how to become a trace."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

from workbench.errors import WorkbenchError
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Consumer, Limits, Pass, Source, ToolchainSpec
from workbench.trace.log import LoggedRun, read_runs
from workbench.trace.model import Trace
from workbench.trace.stepping import trace_pipeline

#: Gets the trace each time that it grows.
OnStage = Callable[[Trace], None]


class Input(ABC):
    @property
    def module(self) -> "ModuleInput | None":
        """The module and its passes, if they can be varied and run again."""
        return None

    @property
    def runs_passes(self) -> bool:
        """Whether tracing it runs a compiler, so that another build may give other stages."""
        return self.module is not None

    def toolchain(self, spec: ToolchainSpec) -> Toolchain | None:
        """What reads, lowers and runs the stages. None if the user did not name their compiler."""
        return None if spec == ToolchainSpec() else open_toolchain(spec)

    @abstractmethod
    def trace(
        self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor, on_stage: OnStage | None = None
    ) -> Trace:
        """`toolchain` is what the method of that name gave."""


@dataclass(frozen=True)
class ModuleInput(Input):
    source: Source
    #: As written or already flattened: expanding twice changes nothing.
    passes: tuple[Pass, ...] = ()
    consumer: Consumer | None = None
    #: Whether the workbench made it from a model, so that its lines are in no file of the user's.
    exported: bool = False
    #: What the reader should know of how the passes were chosen.
    notes: tuple[str, ...] = ()

    @property
    def module(self) -> "ModuleInput":
        return self

    def toolchain(self, spec: ToolchainSpec) -> Toolchain:
        return open_toolchain(spec)

    def trace(
        self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor, on_stage: OnStage | None = None
    ) -> Trace:
        assert toolchain
        trace = trace_pipeline(toolchain, self.source, self.passes, limits, monitor, on_stage)
        lines = () if self.exported else trace.input_lines
        return replace(trace, input_lines=lines, notes=(*self.notes, *trace.notes))


class DumpsInput(Input):
    """Its stages are dumps, which may be of several runs of a compiler."""

    #: The only run to judge, from 1.
    run: int | None

    @abstractmethod
    def all_runs(self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor) -> list[LoggedRun]: ...

    def runs(self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor) -> list[LoggedRun]:
        runs = self.all_runs(toolchain, limits, monitor)
        if self.run is None:
            return runs
        if not 1 <= self.run <= len(runs):
            raise WorkbenchError(f"The log has no run {self.run}. Give --chunk from 1 to {len(runs)}.")
        return [runs[self.run - 1]]

    def trace(
        self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor, on_stage: OnStage | None = None
    ) -> Trace:
        trace = self.runs(toolchain, limits, monitor)[0].trace
        if on_stage:
            on_stage(trace)
        return trace


@dataclass(frozen=True)
class LogInput(DumpsInput):
    #: The file or folder of the dumps, or their text.
    log: str
    run: int | None = None

    def all_runs(self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor) -> list[LoggedRun]:
        return read_runs(self.log, toolchain, limits, monitor)


@dataclass(frozen=True)
class RecordedInput(Input):
    """The stages of a bundle that holds no module to run again."""

    recorded: Trace

    def trace(
        self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor, on_stage: OnStage | None = None
    ) -> Trace:
        if on_stage:
            on_stage(self.recorded)
        return self.recorded
