"""The steps of a pass that runs a pipeline: its inner passes, and what it does itself between them."""

from workbench.localize.model import Rewrite
from workbench.localize.why.steps import Steps
from workbench.localize.why.trial import Trial, outcome_of
from workbench.toolchain.model import Outcome
from workbench.trace.dumped import NoDumps, run_with_dumps
from workbench.trace.dumps.snapshots import LogSnapshot


class InnerPasses(Steps):
    """`count` is 0 for a pass that runs none."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        #: The inner pass of each step, or none for the pass's own code; and how the step ends.
        self._steps: list[tuple[str, Outcome]] = []
        try:
            run = run_with_dumps(trial.tool, trial.source, [trial.step], trial.job.limits, trial.monitor).run
        except NoDumps:
            self.count = 0
            return
        running: list[str] = []
        last, has_inner = run.log.dumps[0].text, False
        for dump in run.log.dumps:
            if dump.header.failed:
                break
            if dump.text and running and (dump.text != last or (dump.header.after and running[1:])):
                self._steps.append((running[-1], Outcome("ok", LogSnapshot.of(dump.text, run.reader))))
            last, has_inner = dump.text or last, has_inner or len(running) > 1
            running = running[:-1] if dump.header.after else [*running, dump.header.name * bool(running)]
        if trial.stage.status != "ok":
            self._steps.append((running[-1] if running else "", outcome_of(trial.stage)))
        self.count = len(self._steps) * (has_inner or len(running) > 1)

    def _run(self, number: int) -> Outcome:
        return self._steps[number - 1][1] if number else Outcome("ok", self.trial.before)

    def rewrite(self, number: int) -> Rewrite:
        return Rewrite("pass", self._steps[number - 1][0])

    def phrase(self, number: int) -> str:
        name = self._steps[number - 1][0]
        return f"its inner pass {name}" if name else "its own code, and not with a pass that it runs"
