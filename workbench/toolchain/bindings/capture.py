"""Records each `PassManager.run` of the user's own script. The one place where MLIR runs in this process."""

import re
import shlex
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from workbench.errors import InvalidPipeline, WorkbenchError
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Pass, Source, ToolchainSpec
from workbench.toolchain.pipeline.scripted import pass_from_function
from workbench.toolchain.pipeline.syntax import parse_pipeline

_SUFFIX = ".passmanager"
#: The bindings call a Python pass with the op and the pass; the workbench calls it with the module alone.
_ADAPTER = """

def {name}_pass(module):
    class Running:
        def signal_pass_failure(self):
            raise RuntimeError("{name} signalled failure")

    {name}(module.operation, Running())
"""


class _Folder:
    """A temporary folder goes with the last record that needs it. A crash leaves it."""

    def __init__(self, given: str | PathLike[str] | None) -> None:
        try:
            if given:
                Path(given).mkdir(parents=True, exist_ok=True)
            self.path = Path(tempfile.mkdtemp(prefix="workbench-capture-", dir=given))
        except OSError as error:
            raise WorkbenchError(
                f"Cannot capture into {given}: {error.strerror}. Choose another folder."
            ) from None
        self._remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        if given:
            self.keep()

    def keep(self) -> None:
        self._remove.detach()


@dataclass(frozen=True)
class Captured:
    """One call of `PassManager.run`. The module and the pipeline are read from disk when they are asked for."""

    module_file: Path
    pipeline_file: Path
    spec: ToolchainSpec
    #: Why it cannot be replayed, if it cannot.
    problem: str
    _folder: _Folder

    @property
    def source(self) -> Source:
        return to_source(self.module_file)

    @property
    def passes(self) -> tuple[Pass, ...]:
        if self.problem:
            raise InvalidPipeline(self.problem)
        return parse_pipeline(self.pipeline_file)


@contextmanager
def capture(folder: str | PathLike[str] | None = None) -> Iterator[list[Captured]]:
    """A list that grows with each run in the block, in any bindings package, whenever that is imported.

    The files stay if `folder` is given, if the block raises, or if the process dies.
    """
    with ExitStack() as undo:
        recorder = _Recorder(_Folder(folder), undo)
        for name, module in list(sys.modules.items()):
            if name.endswith(_SUFFIX):
                recorder.watch(module)
        sys.meta_path.insert(0, recorder)
        undo.callback(sys.meta_path.remove, recorder)
        try:
            yield recorder.records
        except BaseException:
            if recorder.records:
                recorder.folder.keep()
            raise


class _Recorder:
    def __init__(self, folder: _Folder, undo: ExitStack) -> None:
        self.folder, self.undo = folder, undo
        self.records: list[Captured] = []
        #: By the id of a pass manager: itself, and its Python passes with the names that they print under.
        self.added: dict[int, tuple[object, list[tuple[str, Callable[..., Any]]]]] = {}
        #: By its id, each pass manager whose verifier is switched off.
        self.unverified: dict[int, object] = {}
        self.lock = threading.Lock()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """As an import hook: watch a package's pass manager once it is loaded."""
        spec = PathFinder.find_spec(name, path) if name.endswith(_SUFFIX) and "._" not in name else None
        if not spec or not isinstance(spec.loader, SourceFileLoader):
            return None
        watch = self.watch

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                watch(module)

        spec.loader = Loader(name, spec.loader.path)
        return spec

    def watch(self, module: ModuleType) -> None:
        package, manager = module.__name__.removesuffix(_SUFFIX), getattr(module, "PassManager", None)
        if f"{package}._mlir_libs" not in sys.modules or not hasattr(manager, "parse"):
            return
        self.before(manager, "run", lambda this, operation: self.record(package, this, operation))
        self.before(manager, "add", self.note_added)
        self.before(manager, "enable_verifier", self.note_verifier)

    def before(self, owner: Any, method: str, action: Callable[..., None]) -> None:
        original = getattr(owner, method)

        def watched(*arguments: Any, **keywords: Any) -> Any:
            try:
                action(*arguments, **keywords)
            except Exception as error:  # The user's own call goes ahead, whatever happens to its record.
                print(f"workbench: PassManager.{method} was not captured: {error}", file=sys.stderr)
            return original(*arguments, **keywords)

        self.undo.callback(setattr, owner, method, vars(owner).get(method, original))
        setattr(owner, method, watched)

    def note_added(
        self,
        manager: object,
        run: Any = None,
        name: str | None = None,
        argument: str = "",
        *_: Any,
        **__: Any,
    ) -> None:
        if callable(run):
            printed = argument or f"unknown<{name or run.__name__}>"
            self.added.setdefault(id(manager), (manager, []))[1].append((printed, run))

    def note_verifier(self, manager: object, enable: bool) -> None:
        self.unverified[id(manager)] = manager
        if enable:
            del self.unverified[id(manager)]

    def record(self, package: str, manager: object, operation: Any) -> None:
        op = operation.operation
        with self.lock:
            stem = self.folder.path / f"{len(self.records) + 1:03}"
            module_file, pipeline_file = stem.with_suffix(".mlir"), stem.with_suffix(".pipeline")
            with module_file.open("wb") as file:
                op.print(file=file, binary=True, enable_debug_info=True)
            pipeline, problem = str(manager), ""
            if pipeline.startswith("any("):
                pipeline = op.name + pipeline.removeprefix("any")
            try:
                pipeline = self.with_python_passes(pipeline, manager, stem)
            except InvalidPipeline as error:
                problem = str(error)
            pipeline_file.write_text(pipeline + "\n", encoding="utf-8")
            spec = ToolchainSpec(
                bindings=package,
                allow_unregistered=op.context.allow_unregistered_dialects,
                verify_each=id(manager) not in self.unverified,
            )
            self.records.append(Captured(module_file, pipeline_file, spec, problem, self.folder))
        if len(self.records) == 1:
            command = ["workbench", "triage", str(module_file), "--pipeline", str(pipeline_file)]
            print(
                f"workbench: each run is saved in {self.folder.path}. After a crash, triage the last, as in\n"
                f"  {shlex.join([*command, '--bindings', package])}",
                file=sys.stderr,
                flush=True,
            )

    def with_python_passes(self, pipeline: str, manager: object, stem: Path) -> str:
        done = ""
        for number, (printed, function) in enumerate(self.added.get(id(manager), (None, []))[1], 1):
            step, file = pass_from_function(function), stem.with_name(f"{stem.name}-{number}.py")
            file.write_text(step.code + _ADAPTER.format(name=step.name), encoding="utf-8")
            place = re.search(rf"(?<=[(,\s]){re.escape(printed)}(?=[),\s])", pipeline)
            if place:
                done += f"{pipeline[: place.start()]}python{{file={file.name} function={step.name}_pass}}"
                pipeline = pipeline[place.end() :]
        if "unknown<" in done + pipeline:
            raise InvalidPipeline(
                "The pipeline holds a pass that is not registered, or a Python pass that was added before the "
                "capture began. Register the pass, or build the PassManager inside the `with` block."
            )
        return done + pipeline
