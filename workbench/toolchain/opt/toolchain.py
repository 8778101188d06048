"""The toolchain of an opt binary."""

import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.ir.constants import Constants
from workbench.ir.locations import OpRef, label, labels
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import PipelineRejected, Toolchain
from workbench.toolchain.bindings.live_module import plan_work
from workbench.toolchain.bindings.toolchain import BindingsToolchain
from workbench.toolchain.model import Command, Limits, Outcome, Pass, Source, ToolchainInfo, ToolchainSpec
from workbench.toolchain.opt.binary import Binary, find_binary
from workbench.toolchain.opt.crossing import cross
from workbench.toolchain.opt.run import Runner, can_mark, pipeline_flag
from workbench.toolchain.opt.stages import Stages
from workbench.toolchain.pipeline.syntax import print_pipeline
from workbench.toolchain.process.launch import KILLED
from workbench.toolchain.process.watch import DumpOutput, ProcessDied, describe_exit, run_program

_PIPELINE_DUMP = re.compile(r"^Pass Manager with \d+ passes:\n(.*\)$|.*\n(?: .*\n)*\))", re.M)
_DUMP_FLAGS = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-print-ir-module-scope")
#: The tool has no way to stop after it has printed the pipeline, and a pass may hang on an empty module.
_SPELLING_LIMITS = Limits(seconds=20)


class OptToolchain(Toolchain):
    def __init__(self, spec: ToolchainSpec) -> None:
        assert spec.opt
        self.spec = spec
        self.binary = find_binary(
            spec.opt, (*spec.opt_args, *["--allow-unregistered-dialect"] * spec.allow_unregistered)
        )
        name = os.path.basename(self.binary.argv[0])
        self._info = ToolchainInfo("opt", name, self.binary.version, self.binary.fingerprint)

    @property
    def info(self) -> ToolchainInfo:
        return self._info

    def pass_names(self) -> tuple[str, ...]:
        return tuple(sorted(self.binary.passes))

    def spell_out(self, pipeline: str) -> str:
        accepted, text = _spell_out(self.binary, pipeline)
        if not accepted:
            raise PipelineRejected(text)
        return text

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
        with self._stages(source, constants, limits, monitor) as stages:
            stage = first
            for native, steps in self._runs(passes, relocate):
                if native:
                    data = stages.next_input(relocate) if stages.last else source.data
                    outcomes = stages.advance(
                        data, max(stage - 1, first), [[step] for step in steps], relocate
                    )
                    if stage > first:
                        _expect_unchanged(stages, outcomes)
                else:
                    outcomes = (cross(stages, self._bindings(), step, stage, relocate) for step in steps)
                with closing(outcomes):
                    for outcome in outcomes:
                        yield outcome
                        if outcome.status != "ok":
                            return
                        stage += 1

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
        with self._stages(source, constants, limits, monitor) as stages:
            seconds = 0.0
            for native, steps in self._runs(passes, None):
                if native:
                    data = stages.next_input(relocate=False) if stages.last else source.data
                    outcome = stages.whole(data, steps, self.spec.verify_each, threads and self.spec.threads)
                else:
                    outcome = cross(stages, self._bindings(), steps[0], 0, relocate=False)
                seconds += outcome.seconds or 0
                if outcome.status != "ok":
                    break
        return replace(outcome, seconds=seconds if passes and outcome.ir else None)

    def generic_forms(self, texts: Sequence[str], limits: Limits, constants: Constants) -> dict[int, str]:
        labelled = [f"{text.rstrip()} loc({label(OpRef(at, 0))})\n" for at, text in enumerate(texts)]
        with scratch.folder() as folder:
            runner = Runner(self.binary, constants, limits, Monitor(), folder)
            modules = runner.reprint(labelled, "--mlir-print-op-generic")[0]
        return {op.stage: module for module in modules for op in labels(module[module.rfind(" loc(") :])}

    def dump(
        self, source: Source, passes: Sequence[Pass], limits: Limits, monitor: Monitor, log: Path
    ) -> ProcessDied | None:
        with scratch.folder() as folder, log.open("wb") as file:
            argv = [*self.binary.argv, pipeline_flag(print_pipeline(passes), folder), *_DUMP_FLAGS]
            argv += self.binary.known("--mlir-disable-threading", f"--verify-each={self.spec.verify_each:d}")
            data = source.data if isinstance(source.data, bytes) else source.data.encode(errors="replace")
            try:
                done = run_program([*argv, "-o", os.devnull], limits, monitor, data, DumpOutput(file))
            except ProcessDied as death:
                return death
        return None if done.code in (0, 1) else ProcessDied("crash", describe_exit(done.code), "")

    def command(self, before: Snapshot, step: Pass, folder: Path, stem: str) -> Command:
        if not self._is_native(step):
            return self._bindings().command(before, step, folder, stem)
        module = folder / f"{stem}.mlir"
        module.write_text(before.source(), encoding="utf-8")
        present = set(folder.iterdir())
        pipeline = f"--pass-pipeline={plan_work([step], folder)[0][1]}"
        argv = (*self.binary.argv, str(module), pipeline, *self.binary.known("--mlir-disable-threading"))
        return Command(argv, (module, *sorted(set(folder.iterdir()) - present)))

    def _runs(self, passes: Sequence[Pass], relocate: bool | None) -> list[tuple[bool, list[Pass]]]:
        """The passes by process, and whether that is the binary. The first process always is.

        `relocate` is None where no stage but the last is wanted.
        """
        runs: list[tuple[bool, list[Pass]]] = [(True, [])]
        for native, group in groupby(passes, self._is_native):
            steps = list(group)
            names = ",".join(step.name for step in steps)
            together = native and (relocate is None or can_mark(self.binary, names, relocate))
            if together and len(runs) == 1 and not runs[0][1]:
                runs.clear()  # This run gives stage 0 as well.
            runs += [(native, steps)] if together else [(native, [step]) for step in steps]
        return runs

    def _is_native(self, step: Pass) -> bool:
        has_interpreter = {"transform-interpreter", "transform-preload-library"} <= self.binary.passes.keys()
        return step.kind == "native" or (step.kind == "transform" and has_interpreter)

    def _bindings(self) -> BindingsToolchain:
        return BindingsToolchain(replace(self.spec, opt=None, opt_args=(), allow_unregistered=True))

    @contextmanager
    def _stages(
        self, source: Source, constants: Constants | None, limits: Limits, monitor: Monitor
    ) -> Iterator[Stages]:
        constants = Constants() if constants is None else constants
        with scratch.folder() as folder:
            yield Stages(Runner(self.binary, constants, limits, monitor, folder), source, str(self.info))


def _expect_unchanged(stages: Stages, outcomes: Iterator[Outcome]) -> None:
    """Take the outcome of reading a stage back in, which must be that stage."""
    assert stages.last
    number, before = stages.last[:2]
    if next(outcomes).ir is not before:
        raise WorkbenchError(
            f"{stages.toolchain} does not read its own print of stage {number} back as it was, and this pipeline "
            "takes several runs of it. Mend that printer or parser, or triage the log of --mlir-print-ir-after-all."
        )


@lru_cache(4096)
def _spell_out(binary: Binary, pipeline: str) -> tuple[bool, str]:
    with scratch.folder() as folder:
        argv = [*binary.argv, pipeline_flag(pipeline, folder), "--dump-pass-pipeline"]
        try:
            done = run_program(
                [*argv, *binary.known("--mlir-disable-threading")], _SPELLING_LIMITS, Monitor()
            )
            if done.code in KILLED:  # Raised, so that it is not remembered as the answer.
                raise PipelineRejected(f"The tool {describe_exit(done.code)}")
            output = done.stderr
        except ProcessDied as death:
            output = death.output or f"The tool {death.ending}"
    dump = _PIPELINE_DUMP.search(output)
    return (True, dump[1]) if dump else (False, re.sub(r"(?m)^<unknown>:0: error: ", "", output))
