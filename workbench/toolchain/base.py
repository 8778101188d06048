"""What every toolchain offers, be it a bindings package or an opt binary."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from pathlib import Path

from workbench.ir.constants import Constants
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.model import Command, Limits, Outcome, Pass, Source, ToolchainInfo, ToolchainSpec
from workbench.toolchain.process.watch import ProcessDied


class Toolchain(ABC):
    """Every method is safe to call from several threads, and none lets MLIR run in this process."""

    spec: ToolchainSpec
    #: Whether `step` gives stage 0 before it runs a pass.
    reads_first = False

    @property
    @abstractmethod
    def info(self) -> ToolchainInfo: ...

    def part(self, step: Pass | None) -> "Toolchain":
        """The toolchain that runs this pass, and so can read and lower its stage."""
        return self

    @abstractmethod
    def pass_names(self) -> tuple[str, ...]:
        """The registered passes and pipelines."""

    @abstractmethod
    def spell_out(self, pipeline: str) -> str:
        """A textual pipeline as MLIR prints it: single passes only, each with all its options.

        Raises PipelineRejected with MLIR's own message.
        """

    @abstractmethod
    def step(
        self,
        source: Source,
        passes: Sequence[Pass],
        limits: Limits,
        monitor: Monitor,
        *,
        relocate: bool = True,
        first: int = 0,
        constants: Constants | None = None,
    ) -> Generator[Outcome]:
        """The input, then the module after each pass, up to the first that is not "ok".

        Input that does not parse raises UnreadableModule. Input that fails the verifier is the only
        outcome, with the status "verifier". All snapshots share one Constants. With `relocate`, ops
        carry the labels of `ir.locations` into each pass, for the last stage that changed the module.
        To go on from another toolchain, give the number of the stage that `source` is, and its constants.
        """

    @abstractmethod
    def apply(
        self,
        source: Source,
        passes: Sequence[Pass],
        limits: Limits,
        monitor: Monitor,
        constants: Constants | None = None,
        *,
        threads: bool = False,
    ) -> Outcome:
        """The module after all passes in one go, with its locations untouched. No passes: just read it.

        Input that does not parse raises UnreadableModule. With `constants`, the text may name them without
        holding their data, as stage text does, and the result shares them.
        With `threads`, it has them if the spec does.
        """

    def generic_forms(self, texts: Sequence[str], limits: Limits, constants: Constants) -> dict[int, str]:
        """By position, the generic form with locations of those modules that one quick run can read."""
        return {}

    @abstractmethod
    def dump(
        self, source: Source, passes: Sequence[Pass], limits: Limits, monitor: Monitor, log: Path
    ) -> ProcessDied | None:
        """Run native passes in one go, and write MLIR's dump before and after each to `log`."""

    @abstractmethod
    def command(self, before: Snapshot, step: Pass, folder: Path, stem: str) -> Command:
        """Write `before` into `folder`, and give the command that runs one pass on it."""


class PipelineRejected(Exception):
    """MLIR's own complaint about a pipeline. `expand` words it for users."""
