"""Case and Stage: a triage as users hold it."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from workbench.errors import WorkbenchError
from workbench.ir.attributes import Array
from workbench.ir.locations import OpRef
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import OpTree
from workbench.localize.model import Finding, Job, Mark, Triage
from workbench.localize.stage import inspect
from workbench.localize.stage.layer_errors import LayerError, layer_errors
from workbench.localize.stage.sweep import REPEATS, Sweep
from workbench.localize.stage.values import fetch_value
from workbench.localize.triage import open_pass
from workbench.outputs import expanded
from workbench.toolchain.model import Command, Diagnostic, Status
from workbench.trace.lineage import Lineage
from workbench.variants.measure import Repeats
from workbench.variants.model import StageTime, Times
from workbench.variants.stages import time_all, time_one
from workbench.views import comparison_html, comparison_text
from workbench.views.as_json import triage_json
from workbench.views.text import triage_text
from workbench.widgets.progress import notebook_progress

if TYPE_CHECKING:
    from workbench.replay.choice import Choices
    from workbench.replay.rerun import Replayed


class Markdown(str):
    """A string that a notebook renders."""

    def _repr_markdown_(self) -> str:
        return str(self)


class Case:
    """One triage. As the value of a notebook cell, it is the workbench."""

    def __init__(self, triage: Triage, again: Callable[[], Job] | None = None) -> None:
        self.triage = triage
        #: Makes the job anew from the user's files, for the widget's "Rerun".
        self._again = again

    @property
    def finding(self) -> Finding:
        return self.triage.finding

    @property
    def inputs(self) -> tuple[Array, ...]:
        """What the stages ran on: the given arrays, or the generated set that exposed the fault."""
        return self.triage.inputs

    @cached_property
    def stages(self) -> tuple["Stage", ...]:
        """Stage 0 is the input, and stage n the module after the nth pass."""
        return tuple(Stage(self.triage, stage.index) for stage in self.triage.trace.stages)

    def json(self) -> dict[str, Any]:
        """The object that `workbench triage --json` prints."""
        return triage_json(self.triage)

    def markdown(self, *, include_data: bool = False) -> str:
        """The text for an issue. As the value of a notebook cell, it is rendered."""
        from workbench.views.markdown import markdown

        return Markdown(markdown(self.triage, include_data=include_data))

    def report(self, path: str | os.PathLike[str], *, include_data: bool = False) -> Path:
        """Write one HTML file that works offline. Weights and inputs go in only with `include_data`."""
        from workbench.views.report import write_report

        write_report(self.triage, expanded(path), include_data=include_data)
        return expanded(path)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a bundle, which `load` opens. It holds the weights and the inputs."""
        from workbench.replay.bundle import save_bundle

        save_bundle(self.triage, expanded(path))
        return expanded(path)

    def time(
        self, *arrays: object, warmup: int = 2, repeats: int | None = None, threads: int | None = None
    ) -> "StageTimes":
        """Time the input and every stage that a pass changed, to see which pass made the code slower."""
        with notebook_progress() as monitor:
            return StageTimes(time_all(self.triage, arrays, Repeats(warmup, repeats), threads, monitor))

    def replay(self, *, repeat: int = 1, **choices: "Unpack[Choices]") -> "Replay":
        """Run it again, on the same inputs. The main options are `opt`, `bindings`, `python` and `trust`."""
        from workbench.replay.rerun import replay_triage

        with notebook_progress() as monitor:
            return Replay(replay_triage(self.triage, monitor, repeat, **choices))

    def reduce(self, *, seconds: float = 120, **choices: "Unpack[Choices]") -> "Case":
        """The same failure with one pass and a few ops: the best found in `seconds`, or when interrupted."""
        from workbench.replay.reduce.shrink import reduce_triage

        with notebook_progress() as monitor:
            return Case(reduce_triage(self.triage, monitor, seconds, **choices).triage)

    def __repr__(self) -> str:
        return triage_text(self.triage)

    def _repr_mimebundle_(self, **keywords: Any) -> Any:
        from workbench.widgets.case_view import CaseView

        return CaseView(self.triage, self._again)._repr_mimebundle_(**keywords)

    def _ipython_display_(self) -> None:
        from workbench.widgets.case_view import CaseView

        CaseView(self.triage, self._again)._ipython_display_()


class Replay:
    """What became of a case when it ran again."""

    def __init__(self, replayed: "Replayed") -> None:
        self._replayed = replayed
        #: "reproduced", "fixed", "changed" or "unavailable".
        self.outcome: str = replayed.word
        #: The new triage, and its finding.
        self.case = Case(replayed.triage)
        self.finding: Finding = self.case.finding
        #: The first stage that is not as it was saved. None if all are.
        self.first_difference: int | None = replayed.difference[0] if replayed.difference else None
        #: Each fact about the toolchain or the machine that differs, as (saved, now).
        self.environment: Mapping[str, tuple[str, str]] = replayed.environment
        #: How many of the runs gave each outcome.
        self.runs: Mapping[str, int] = {str(word): count for word, count in replayed.runs.items()}

    def json(self) -> dict[str, Any]:
        """The object that `workbench replay --json` prints."""
        from workbench.replay.wording import replay_json

        return replay_json(self._replayed)

    def __repr__(self) -> str:
        from workbench.replay.wording import replay_text

        return replay_text(self._replayed)


class Stage:
    """The module after one pass."""

    def __init__(self, triage: Triage, index: int) -> None:
        self._triage, self._stage = triage, triage.trace.stages[index]
        self.index = index
        #: The pass's name, or "input".
        self.name: str = self._stage.name
        self.status: Status = self._stage.status
        self.changed: bool = self._stage.changed
        self.mark: Mark = triage.checks[index].mark
        #: The time that the pass took.
        self.seconds: float | None = self._stage.seconds
        self.diagnostics: tuple[Diagnostic, ...] = self._stage.diagnostics
        self.stderr: str = self._stage.stderr
        self.statistics: Mapping[str, int] = dict(self._stage.statistics)

    @property
    def _ir(self) -> Snapshot:
        if self._stage.ir is None:
            cause = f"{self.name} {self._stage.ending}" if self._stage.ending else "the log has no dump of it"
            raise WorkbenchError(f"Stage {self.index} has no module: {cause}. Look at the stage before it.")
        return self._stage.ir

    @property
    def text(self) -> str:
        """The IR, with large constants elided. Empty if the pass left no module."""
        return self._stage.ir.text if self._stage.ir else ""

    @property
    def tree(self) -> OpTree | None:
        """The ops. None for text that no toolchain here can read."""
        return self._stage.ir.tree if self._stage.ir else None

    def source(self) -> str:
        """The IR with its constants, for any MLIR tool to read."""
        return self._ir.source()

    def run(self, *arrays: object, executor: str | None = None) -> inspect.Outputs:
        """Run this stage on `arrays`, or on the inputs of the triage, or on seeded ones."""
        with notebook_progress() as monitor:
            return inspect.run_outputs(self._triage, self.index, arrays, executor, monitor)

    def time(
        self, *arrays: object, warmup: int = 2, repeats: int | None = None, threads: int | None = None
    ) -> Times:
        """Time this stage, optimised and without guards, on the same inputs as `run`."""
        with notebook_progress() as monitor:
            return time_one(self._triage, self.index, arrays, Repeats(warmup, repeats), threads, monitor)

    def owners(self) -> tuple[str, ...]:
        """For each result of the entry: fresh, an alias of an argument, a global and so on, at this stage."""
        with notebook_progress() as monitor:
            return inspect.result_owners(self._triage, self.index, monitor)

    def sweep(self, *arrays: object, threads: Sequence[int] = (1, 2, 4), repeats: int = REPEATS) -> Sweep:
        """Time this stage on each number of OpenMP threads: the threads really used, and the speed-up."""
        with notebook_progress() as monitor:
            return inspect.sweep_stage(self._triage, self.index, arrays, threads, repeats, monitor)

    def value(self, name: str | int) -> Array:
        """An intermediate value on the inputs of the triage, by its name in `text`, such as "%3", or its line."""
        with notebook_progress() as monitor:
            op, result = inspect.find_value(self._ir, name)
            return fetch_value(self._triage, OpRef(self.index, op), monitor)[result]

    def layers(self) -> list[LayerError]:
        """The error of each layer's output against the input's, in the order in which the layers run."""
        with notebook_progress() as monitor:
            return layer_errors(self._triage, Lineage(self._triage.trace), self.index, monitor)

    def open(self) -> Case:
        """Step inside this pass: a case in which each of its rewrites, steps or inner passes is a stage."""
        with notebook_progress() as monitor:
            return Case(open_pass(self._triage, self.index, monitor))

    def command(self, folder: str | os.PathLike[str] = ".") -> Command:
        """Write the IR before this pass into `folder`, and give the command that runs the pass on it."""
        return inspect.pass_command(self._triage, self.index, expanded(folder))

    def __repr__(self) -> str:
        return f"<Stage {self.index}: {self.name}, {self.mark}>"


class StageTimes(tuple[StageTime, ...]):
    """The input and each stage that a pass changed. As the value of a notebook cell, it is a plot."""

    def __repr__(self) -> str:
        return comparison_text.stages_text(self)

    def _repr_html_(self) -> str:
        return comparison_html.stages_html(self)
