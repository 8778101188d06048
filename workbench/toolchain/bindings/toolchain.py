"""A toolchain made of MLIR's Python bindings, in a worker process."""

import hashlib
import inspect
import os
import sys
import textwrap
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.ir.constants import Constants
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import PipelineRejected, Toolchain
from workbench.toolchain.bindings.live_module import LiveModule, plan_work
from workbench.toolchain.model import Command, Limits, Outcome, Pass, Source, ToolchainInfo, ToolchainSpec
from workbench.toolchain.pipeline.syntax import parse_printed, print_pipeline
from workbench.toolchain.process import launch
from workbench.toolchain.process.session import Session
from workbench.toolchain.process.watch import DumpOutput, Output, ProcessDied
from workbench.toolchain.warm import DEFAULT_PACKAGE, USUAL_PACKAGES
from workbench.toolchain.worker.wheel import load_dialects

_described: dict[launch.Host, tuple[dict[str, Any], str]] = {}
_pass_names: dict[tuple[str, str | None], tuple[str, ...]] = {}


def fingerprint(paths: Sequence[str]) -> str:
    """Changes when one of the files is written anew."""
    stats = [(path, os.stat(path)) for path in paths if os.path.exists(path)]
    return hashlib.sha256(repr([(p, s.st_size, s.st_mtime_ns) for p, s in stats]).encode()).hexdigest()[:16]


class BindingsToolchain(Toolchain):
    reads_first = True

    def __init__(self, spec: ToolchainSpec) -> None:
        self.spec = spec
        python = os.path.expanduser(spec.python) if spec.python else sys.executable
        self.host = launch.Host(python, spec.bindings or USUAL_PACKAGES)
        facts, build = self._describe()
        self._info = ToolchainInfo("bindings", facts["package"], facts["version"], build)
        self.has_jit: bool = facts["has_jit"]

    def _describe(self) -> tuple[dict[str, Any], str]:
        known = _described.get(self.host)
        if known and fingerprint(known[0]["libraries"]) == known[1]:
            return known
        if known:
            launch.restart(self.host)
        try:
            with Session(self.host, Limits(), Monitor()) as session:
                facts = session.call("mlir_api.describe")
        except (launch.HostFailed, ProcessDied) as failure:
            cause = failure.output.strip() if isinstance(failure, ProcessDied) else failure
            raise WorkbenchError(
                f"{self.host.python} cannot load the MLIR bindings {self.host.packages.replace(',', ' or ')}: "
                f"{cause}\nName the package with --bindings, and the Python that has it with --python."
            ) from None
        _described[self.host] = facts, fingerprint(facts["libraries"])
        return _described[self.host]

    @property
    def info(self) -> ToolchainInfo:
        return self._info

    def session(self, limits: Limits, monitor: Monitor, output: Output | None = None) -> Session:
        """A fresh worker with the user's dialects and passes registered. The caller closes it."""
        session = Session(self.host, limits, monitor, output)
        try:
            if self.spec.setup or self.spec.allow_unregistered:
                session.call(
                    "mlir_api.set_up", hook=self.spec.setup, allow_unregistered=self.spec.allow_unregistered
                )
        except BaseException as error:
            session.close()
            if isinstance(error, ProcessDied):
                raise WorkbenchError(
                    f"The set-up hook {self.spec.setup} {error.ending}. Fix the hook."
                ) from None
            raise
        return session

    def pass_names(self) -> tuple[str, ...]:
        key = self.info.fingerprint, self.spec.setup
        if key not in _pass_names:
            with self.session(Limits(), Monitor()) as session:
                _pass_names[key] = tuple(session.call("registry.pass_names"))
        return _pass_names[key]

    def spell_out(self, pipeline: str) -> str:
        try:
            with self.session(Limits(), Monitor()) as session:
                accepted, text = session.call("registry.spell_out", pipeline=pipeline)
                if not accepted and self.info.name == DEFAULT_PACKAGE:
                    accepted, text = _spelt_with_binary(session, pipeline) or (accepted, text)
        except ProcessDied as death:
            raise PipelineRejected(
                f"MLIR {death.ending} while it read the pipeline\n{death.output}"
            ) from None
        if not accepted:
            raise PipelineRejected(session.printed + text)
        return str(text)

    @contextmanager
    def live(self, constants: Constants | None, limits: Limits, monitor: Monitor) -> Iterator[LiveModule]:
        """A fresh worker, ready to load a module."""
        with (
            scratch.folder() as folder,
            self.session(limits, monitor) as session,
        ):
            yield LiveModule(session, Constants() if constants is None else constants, folder, str(self.info))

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
        with self.live(constants, limits, monitor) as module:
            outcome = module.load(source) or module.advance(first, (), relocate)
            yield outcome
            for stage, step in enumerate(passes, first + 1):
                if outcome.status != "ok":
                    return
                outcome = module.advance(stage, [step], relocate)
                yield outcome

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
        with self.live(constants, limits, monitor) as module:
            return module.load(source) or module.run_whole(
                passes, self.spec.verify_each, threads and self.spec.threads
            )

    def dump(
        self, source: Source, passes: Sequence[Pass], limits: Limits, monitor: Monitor, log: Path
    ) -> ProcessDied | None:
        with log.open("wb") as file, self.session(limits, monitor, DumpOutput(file)) as session:
            arguments: dict[str, Any] = {
                "pipeline": print_pipeline(passes),
                "verify_each": self.spec.verify_each,
            }
            try:
                session.call("stepping.dump", data=source.data, **arguments)
            except ProcessDied as death:
                return death
        return None

    def command(self, before: Snapshot, step: Pass, folder: Path, stem: str) -> Command:
        module, script = folder / f"{stem}.mlir", folder / f"{stem}.py"
        module.write_text(before.source(), encoding="utf-8")
        if step.kind == "native":
            with self.session(Limits(), Monitor()) as session:
                binary = session.call("registry.binary_for", pipeline=print_pipeline([step]))
            if binary:
                return Command((binary, str(module), f"--pass-pipeline={print_pipeline([step])}"), (module,))
        script.write_text(_standalone_script(self.info.name, self.spec, step, folder), encoding="utf-8")
        return Command((self.host.python, str(script), str(module)), (module, script))


def _spelt_with_binary(session: Session, pipeline: str) -> tuple[bool, str] | None:
    """The answer for a pipeline with passes that only the wheel's opt binary has."""
    if session.call("registry.has_all", pipeline=pipeline):
        return None
    singles = [print_pipeline([step]) for step in parse_printed(pipeline)]
    answers = session.call("registry.spell_out_each", pipelines=singles)
    refusal = next((text for accepted, text in answers if not accepted), None)
    if refusal is not None:
        return False, refusal
    return True, print_pipeline([step for _, text in answers for step in parse_printed(text)])


def _standalone_script(package: str, spec: ToolchainSpec, step: Pass, folder: Path) -> str:
    """A script that runs one pass in the bindings, and needs nothing of the workbench."""
    lines = [
        "import sys",
        "from typing import Any",
        f"from {package} import ir",
        f"from {package}.passmanager import PassManager",
        "",
        "with ir.Context() as context, ir.Location.unknown():",
        "    context.enable_multithreading(False)",
        *["    context.allow_unregistered_dialects = True"] * spec.allow_unregistered,
    ]
    if package == DEFAULT_PACKAGE:
        lines += [textwrap.indent(inspect.getsource(load_dialects), "    "), "    load_dialects(context)"]
    if spec.setup:
        place, _, name = spec.setup.rpartition(":")
        load = f"run_path({os.path.abspath(place)!r})" if place.endswith(".py") else f"run_module({place!r})"
        lines += ["    import runpy", f"    runpy.{load}[{name!r}](context)"]
    lines.append('    module = ir.Module.parse(open(sys.argv[1], encoding="utf-8").read())')
    if step.kind == "python":
        lines += [f"    exec({step.code!r})", "    targets = [module]"]
        lines += [
            "    targets = [op for t in targets for block in t.operation.regions[0].blocks"
            f" for op in block.operations if {anchor!r} in (op.operation.name, 'any')]"
            for anchor in step.anchor
        ]
        lines += [
            "    for target in targets:",
            f"        {step.name}(target)",
            "    module.operation.verify()",
        ]
    else:
        lines.append(f"    PassManager.parse({plan_work([step], folder)[0][1]!r}).run(module.operation)")
    return "\n".join([*lines, "    print(module)", ""])
