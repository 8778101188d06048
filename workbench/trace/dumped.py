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

    def trace(self) -> Trace:
        """A pass that runs others has stages among theirs, for what it does itself. If it fails, it alone has one."""
        log, inner = _with_failure_folded(self.run.log)
        trace = replace(self.run, log=log).with_all_starts()
        last = trace.stages[-1]
        if self.death and not last.ir:
            last = replace(last, status=self.death.status, ending=self.death.ending)
            trace = replace(trace, stages=(*trace.stages[:-1], last), gaps=())
        notes = (
            (f"Inside {trace.failed.name}, it is the inner pass {inner} that fails.",)
            if inner and trace.failed
            else ()
        )
        return replace(trace, toolchain=self.run.reader.toolchain.info, notes=notes, dumped=True)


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


def _with_failure_folded(log: Log) -> tuple[Log, str | None]:
    """Without the dumps inside a pass that failed or never ended, and the inner pass that did so first."""
    running: list[int] = []
    inner = None
    for index, dump in enumerate(log.dumps):
        if not dump.header.after:
            running.append(index)
            continue
        start = running.pop() if running else index
        if dump.header.failed:
            if not running:
                output = "".join(each.output for each in log.dumps[start + 1 : index + 1])
                dumps = [*log.dumps[: start + 1], replace(dump, output=output), *log.dumps[index + 1 :]]
                return replace(log, dumps=dumps), inner
            inner = inner or dump.header.name
    if len(running) < 2:
        return log, None
    output = "".join(each.output for each in log.dumps[running[0] + 1 :])
    folded = replace(log, dumps=log.dumps[: running[0] + 1], output=output + log.output)
    return folded, log.dumps[running[-1]].header.name
