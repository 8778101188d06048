"""Takes stages from the dumps of one run of a toolchain, where its passes cannot be run one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.ir.constants import Constants
from workbench.ir.scan import quote
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Limits, Pass, Source
from workbench.toolchain.process.watch import ProcessDied
from workbench.trace.dumps.snapshots import Reader
from workbench.trace.dumps.split import Log, split_log
from workbench.trace.log import LoggedRun
from workbench.trace.model import Trace


class NoDumps(WorkbenchError):
    """No pass ran, as when all are nested in ops that the module lacks."""


@dataclass(frozen=True, eq=False)
class Dumps:
    run: LoggedRun
    death: ProcessDied | None

    def trace(self, *, inside_failure: bool = False) -> Trace:
        """A pass that runs others has a stage after theirs. If it fails, it alone has one, unless that is asked."""
        log = self.run.log
        trace = replace(self.run, log=log if inside_failure else _with_failure_folded(log)).trace
        last = trace.stages[-1]
        if self.death and not last.ir:
            last = replace(last, status=self.death.status, ending=self.death.ending)
            trace = replace(trace, stages=(*trace.stages[:-1], last), gaps=())
        return replace(trace, toolchain=self.run.reader.toolchain.info, notes=(), dumped=True)


def run_with_dumps(
    toolchain: Toolchain, source: Source, passes: Sequence[Pass], limits: Limits, monitor: Monitor
) -> Dumps:
    constants = Constants()
    with scratch.folder() as folder:
        death = toolchain.dump(source, passes, limits, monitor, folder / "dumps.log")
        log, names = split_log(folder / "dumps.log", constants, monitor)
    if not log.dumps:
        raise NoDumps(f"{toolchain.info} wrote no dump. {log.output[:500]}")

    def named(output: str) -> str:
        return output.replace("<stdin>", source.name).replace('loc("-":', f"loc({quote(source.name)}:")

    dumps = [replace(dump, output=named(dump.output)) for dump in log.dumps]
    reader = Reader(toolchain, source.name, limits, constants, names)
    return Dumps(LoggedRun(replace(log, dumps=dumps, output=named(log.output)), reader, monitor), death)


def _with_failure_folded(log: Log) -> Log:
    """Without the dumps inside a pass that failed or never ended. What was written among them is kept."""
    depth, start = 0, 0
    for index, dump in enumerate(log.dumps):
        start = start if depth else index
        depth += -1 if dump.header.after else 1
        if not depth and dump.header.failed:
            output = "".join(each.output for each in log.dumps[start + 1 : index + 1])
            return replace(
                log, dumps=[*log.dumps[: start + 1], replace(dump, output=output), *log.dumps[index + 1 :]]
            )
    if depth <= 0:
        return log
    output = "".join(each.output for each in log.dumps[start + 1 :])
    return replace(log, dumps=log.dumps[: start + 1], output=output + log.output)
