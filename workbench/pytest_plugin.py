"""Bundles and lit tests as tests, and a fixture that leaves a bundle and a report behind when a check fails.

pytest imports this for every run in the environment, so all that is heavy is imported on use.
"""

import os
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.case import Case

_TOOLCHAIN = {
    "opt": "the *-opt binary",
    "bindings": "the bindings package",
    "python": "the Python that has the bindings",
    "setup": "a function that registers dialects and passes, as FILE.py:NAME",
}
_MAX_STEM = 100


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("workbench", "MLIR workbench")
    for name, meaning in _TOOLCHAIN.items():
        group.addoption(f"--workbench-{name}", help=f"For bundles, lit tests and mlir_check: {meaning}.")
    group.addoption(
        "--workbench-trust",
        action="store_true",
        help="Use the binaries, libraries and code that bundles and RUN lines name.",
    )
    group.addoption(
        "--workbench-failures",
        default="workbench-failures",
        metavar="FOLDER",
        help="Where mlir_check leaves bundles and reports. Default: workbench-failures in the root folder.",
    )
    group.addoption(
        "--workbench-check",
        action="store_true",
        help="Run the lit tests among the paths, as `workbench check` does.",
    )
    group.addoption("--workbench-pipeline", help="With --workbench-check: run this, not the RUN lines.")
    group.addoption("--workbench-known", metavar="F.txt", help="With --workbench-check: findings to xfail.")
    group.addoption(
        "--workbench-feature",
        action="append",
        default=[],
        help="With --workbench-check: a lit feature of your build.",
    )
    parser.addini("workbench_bundles", "Bundles to replay, and folders of them.", type="paths", default=[])


def _toolchain(config: pytest.Config) -> dict[str, Any]:
    return {name: value for name in _TOOLCHAIN if (value := config.getoption(f"workbench_{name}"))}


def _failures(config: pytest.Config) -> Path:
    # Without a settings file, pytest's root can be any folder above the paths that it was given.
    root = config.rootpath if config.inipath else config.invocation_params.dir
    return root / str(config.getoption("workbench_failures"))


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("workbench_check"):
        return
    from workbench.suite.collectors import LitCollection
    from workbench.suite.model import Settings

    options: Any = _toolchain(config)
    settings = Settings(
        (options.pop("opt"),) if "opt" in options else (),
        options,
        config.getoption("workbench_pipeline"),
        tuple(config.getoption("workbench_feature")),
        config.getoption("workbench_trust"),
        _failures(config),
    )
    known = config.getoption("workbench_known")
    paths = [path for path in _paths(config) if path.suffix != ".py"]
    try:
        config.pluginmanager.register(LitCollection(paths, settings, Path(known) if known else None))
    except WorkbenchError as error:
        raise pytest.UsageError(_in_our_flags(str(error))) from None


def _paths(config: pytest.Config) -> list[Path]:
    here = config.invocation_params.dir
    return [Path(os.path.abspath(here / each.partition("::")[0])) for each in config.args]


def _is_named(path: Path, config: pytest.Config) -> bool:
    """Whether the user named it, or a folder around it. `pytest .` names nothing."""
    typed = _paths(config) if config.args_source == pytest.Config.ArgsSource.ARGS else []
    named = [each for each in typed if not config.invocation_params.dir.is_relative_to(each)]
    named += config.getini("workbench_bundles")
    # What a failed test left behind is a test only for those who ask for it.
    if path.is_relative_to(_failures(config)):
        named = [each for each in named if each.is_relative_to(_failures(config))]
    return any(map(path.is_relative_to, named))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix == ".py" or not _is_named(file_path, parent.config):
        return None
    from workbench.files import is_bundle

    return BundleFile.from_parent(parent, path=file_path) if is_bundle(file_path) else None


class BundleFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield BundleItem.from_parent(self, name="replay")


class BundleItem(pytest.Item):
    """Passes when every check holds. Skipped when it cannot be replayed here."""

    def runtest(self) -> None:
        from workbench.case import Case
        from workbench.replay.bundle import load_bundle

        trust = self.config.getoption("workbench_trust")
        replay = Case(load_bundle(self.path)).replay(trust=trust, **_toolchain(self.config))
        found = replay.json()
        self.user_properties.append(("replay", replay.outcome))
        notes = [note["text"] for note in found["notes"] if note["topic"] == "replay"]
        if found["verdict"] == "inconclusive":
            pytest.skip(_in_our_flags(" ".join([found["summary"], *notes])))
        if found["verdict"] != "ok":
            pytest.fail(_in_our_flags(repr(replay)), pytrace=False)
        for note in notes:
            warnings.warn(pytest.PytestWarning(_in_our_flags(note)), stacklevel=1)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return (
            str(excinfo.value)
            if excinfo.errisinstance(WorkbenchError)
            else super().repr_failure(excinfo, style)
        )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"replay of {self.path.name}"


def _in_our_flags(text: str) -> str:
    return re.sub(rf"(?<![\w-])--({'|'.join(_TOOLCHAIN)}|trust)(?![\w-])", r"--workbench-\1", text)


@pytest.fixture
def mlir_check(request: pytest.FixtureRequest) -> Callable[..., "Case"]:
    """`wb.triage` that fails the test unless the verdict is "ok", and then leaves a bundle and a report."""
    from workbench.api import triage
    from workbench.outputs import unused_stem

    test, numbers = request.node.nodeid, count()

    def check(module: object, pipeline: Any = None, **options: Any) -> "Case":
        __tracebackhide__ = True
        has_own = any(options.get(name) for name in ("opt", "bindings", "python"))
        case = triage(module, pipeline, **({} if has_own else _toolchain(request.config)) | options)
        if case.finding.verdict == "ok":
            return case
        folder = _failures(request.config)
        # Two tests may differ only in what a file name cannot hold.
        stem = re.sub(r"[^\w-]+", "_", request.node.name)[:_MAX_STEM].strip("_")
        stem += f"-{zlib.crc32(f'{test} {next(numbers)}'.encode()):08x}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stem = unused_stem(folder, stem, ".zip", ".html")
            left = {
                "bundle": case.save(folder / f"{stem}.zip"),
                "report": case.report(folder / f"{stem}.html"),
            }
        except (OSError, WorkbenchError) as error:
            pytest.fail(f"{case!r}\n\nThe bundle or its report could not be written: {error}")
        request.node.user_properties += [(name, str(path)) for name, path in left.items()]
        pytest.fail(f"{case!r}\n\nBundle: {left['bundle']}\nReport: {left['report']}")

    return check
