"""Finds the tests below some paths, and why some of them are not to be run. No compiler is started here."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from workbench import files, scratch
from workbench.errors import WorkbenchError
from workbench.suite.conditions import machine_features, why_not
from workbench.suite.model import LitTest, Origin, Result, Settings
from workbench.toolchain.inputs.embedded import chunks, run_lines
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Source
from workbench.toolchain.pipeline.commands import Route

SUFFIXES = (".mlir", ".mlirbc")
_EXPECTS_ERROR = re.compile(r"\bexpected-error\b")
_EXPECTS_OTHER = re.compile(r"\bexpected-(?:warning|remark)\b")
_VERSION = re.compile(r"(?:-\d+)?(?:\.exe)?$")


class Suite:
    def __init__(self, paths: Sequence[Path], settings: Settings) -> None:
        self._settings = settings
        self._features = {*machine_features(), *settings.features}
        self.files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))

    def tests(self, file: Path) -> list[LitTest | Result]:
        """A test that is skipped is its result already."""
        origin = Origin(scratch.shown_name(file))
        try:
            source = to_source(file)
            parts = chunks(source)
            routes = [None] if self._settings.pipeline is not None else _distinct(run_lines(source))
        except WorkbenchError as error:
            return [Result(origin, "skipped", str(error))]
        if self._settings.pipeline is None and (why := why_not(_text(source), self._features)):
            return [Result(origin, "skipped", why)]
        if not routes:
            return [Result(origin, "skipped", "It has no RUN line that gives the file to an opt tool.")]
        tests: list[LitTest | Result] = []
        for route in routes:
            origin = replace(origin, line=route.line if route else None, chunk=None)
            if route and route.must_fail and not _verifies_diagnostics(route):
                tests.append(Result(origin, "skipped", "It runs under `not`, so it is meant to fail."))
                continue
            for number, part in enumerate(parts, 1):
                origin = replace(origin, chunk=number if len(parts) > 1 else None)
                if (not route or route.must_fail) and _EXPECTS_ERROR.search(_text(part)):
                    tests.append(Result(origin, "skipped", "It is meant to fail, with -verify-diagnostics."))
                else:
                    opts = self._opts_for(route) if route else ()
                    may_fail = bool(route and route.must_fail and _EXPECTS_OTHER.search(_text(part)))
                    tests.append(LitTest(origin, part, route, opts, may_fail))
        return tests

    def _opts_for(self, route: Route) -> tuple[str, ...]:
        tools = dict.fromkeys(call.tool for call in route.opts)
        return tuple(f"{tool}={self._stand_ins[tool]}" for tool in tools if tool in self._stand_ins)

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        """A binary stands in for the tool of its name, or else for the one that the suite runs most."""
        opts = self._settings.opts
        tools = Counter(call.tool for file in self.files if opts for r in _routes(file) for call in r.opts)
        found, loose = dict[str, str](), list[str]()
        for opt in opts:
            name, has_name, binary = (
                (opt, "", opt) if os.path.exists(opt) or "=" not in opt else opt.partition("=")
            )
            names = {os.path.basename(name), _VERSION.sub("", os.path.basename(name))}
            meant = [tool for tool in tools if os.path.basename(tool) in names]
            found |= dict.fromkeys(meant, binary)
            loose += [binary] * (not meant and not has_name)
        left = [tool for tool, _ in tools.most_common() if tool not in found]
        if loose and left and len(loose) > 1:
            raise WorkbenchError(
                f"Say which tool each binary stands in for, as in --opt {left[0]}={loose[0]}."
            )
        return found | dict(zip(left, loose, strict=False))


def _files_in(path: Path) -> list[Path]:
    if path.is_dir():
        found = sorted(each for each in path.rglob("*") if each.suffix in SUFFIXES and each.is_file())
        if not found:
            raise WorkbenchError(f"{path} holds no .mlir file. Name the folder of the tests.")
        return found
    if not path.exists():
        raise WorkbenchError(f"There is no file or folder {path}.{files.path_advice(path)}")
    files.refuse_bundle(path)
    return [path]


def _routes(file: Path) -> list[Route]:
    try:
        return run_lines(to_source(file))
    except WorkbenchError:  # `tests` gives the reason.
        return []


def _distinct(routes: Iterable[Route]) -> list[Route | None]:
    """What the test does with the result is its own affair."""
    by_passes: dict[object, Route | None] = {}
    for route in routes:
        by_passes.setdefault((route.opts, route.must_fail), replace(route, consumer=None))
    return list(by_passes.values())


def _verifies_diagnostics(route: Route) -> bool:
    return any(flag.name == "verify-diagnostics" for call in route.opts for flag in call.flags())


def _text(source: Source) -> str:
    return source.data if isinstance(source.data, str) else ""
