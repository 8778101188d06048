"""The toolchain of a command that pipes its module through several opt tools."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from workbench.errors import UnreadableModule
from workbench.ir.constants import Constants
from workbench.ir.relabel import without_locations
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Command, Limits, Outcome, Pass, Source, ToolchainInfo, ToolchainSpec
from workbench.toolchain.process.watch import ProcessDied


class BrokenPipe(UnreadableModule):
    """A tool of the command cannot read what the one before it prints."""


class Chain(Toolchain):
    """Each pass runs in the tool of its segment, which reads the print of the tool before, as in the command."""

    reads_first = True

    def __init__(self, spec: ToolchainSpec, parts: Sequence[Toolchain]) -> None:
        self.spec, self.parts = spec, parts

    @property
    def info(self) -> ToolchainInfo:
        infos = [info for info, _ in groupby(part.info for part in self.parts)]
        if len(infos) == 1:
            return infos[0]
        names, versions, builds = zip(*((i.name, i.version, i.fingerprint) for i in infos), strict=True)
        return ToolchainInfo("opt", " | ".join(names), " | ".join(versions), "".join(builds))

    def part(self, step: Pass | None) -> Toolchain:
        return self.parts[min(step.segment, len(self.parts) - 1) if step else 0]

    def pass_names(self) -> tuple[str, ...]:
        return tuple(sorted({name for part in self.parts for name in part.pass_names()}))

    def spell_out(self, pipeline: str) -> str:
        return self.parts[0].spell_out(pipeline)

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
        last: tuple[Toolchain, Snapshot] | None = None
        for part, steps in self._segments(passes):
            if last:
                source, constants = _printed(*last), last[1].constants
            outcomes = part.step(
                source, steps, limits, monitor, relocate=relocate, first=first, constants=constants
            )
            with closing(outcomes):
                with _reading(part, last):
                    arrived = next(outcomes)
                    _require_valid(arrived, last)
                if not last:
                    yield arrived
                # What another version prints otherwise is no change by a pass.
                before = ir = last[1] if last else arrived.ir
                outcome = arrived
                for outcome in outcomes:
                    ir = before if outcome.ir is arrived.ir else outcome.ir
                    yield replace(outcome, ir=ir)
            if outcome.status != "ok" or not ir:
                return
            first, last = first + len(steps), (part, ir)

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
        last: tuple[Toolchain, Snapshot] | None = None
        for part, steps in self._segments(passes):
            if last:
                source, constants = _printed(*last), last[1].constants
            with _reading(part, last):
                outcome = part.apply(source, steps, limits, monitor, constants, threads=threads)
            if outcome.status != "ok" or not outcome.ir:
                break
            last = part, outcome.ir
        return outcome

    def read_on(self, ir: Snapshot, step: Pass | None, limits: Limits, monitor: Monitor) -> None:
        """Hand the result of the last pass to the tools that follow it. Raises BrokenPipe."""
        last = self.part(step), ir
        for part in self.parts[(step.segment if step else 0) + 1 :]:
            with _reading(part, last):
                outcome = part.apply(_printed(*last), (), limits, monitor, ir.constants)
                _require_valid(outcome, last)
            last = part, outcome.ir or ir

    def dump(
        self, source: Source, passes: Sequence[Pass], limits: Limits, monitor: Monitor, log: Path
    ) -> ProcessDied | None:
        ((part, steps),) = self._segments(passes)
        return part.dump(source, steps, limits, monitor, log)

    def command(self, before: Snapshot, step: Pass, folder: Path, stem: str) -> Command:
        return self.part(step).command(before, step, folder, stem)

    def _segments(self, passes: Sequence[Pass]) -> list[tuple[Toolchain, list[Pass]]]:
        return [(part, list(steps)) for part, steps in groupby(passes, self.part)] or [(self.parts[0], [])]


def _printed(printer: Toolchain, ir: Snapshot) -> Source:
    generic = ir.structure.generic if printer.spec.prints_generic and ir.structure else None
    return Source(ir.constants.restore(without_locations(generic) if generic else ir.text), "<pipe>")


def _require_valid(arrived: Outcome, last: object) -> None:
    if last and arrived.status != "ok":
        raise UnreadableModule(next((each.message for each in arrived.diagnostics), arrived.ending))


@contextmanager
def _reading(reader: Toolchain, last: tuple[Toolchain, Snapshot] | None) -> Iterator[None]:
    try:
        yield
    except UnreadableModule as error:
        if not last:
            raise
        problem = str(error).partition("\n")[0].rstrip(".")
        raise BrokenPipe(
            f"The command fails where {reader.info.name} reads what {last[0].info.name} prints: {problem}."
        ) from None
