"""The tests of a suite, and what became of each function in them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from workbench.localize.job.jobs import Options
from workbench.localize.model import Verdict
from workbench.toolchain.model import Source
from workbench.toolchain.pipeline.commands import Route

#: What a result counts as. Only "finding" can fail a sweep, and "error" is a failure of the workbench itself.
Standing = Literal["finding", "right", "unchanged", "undefined", "inconclusive", "skipped", "error"]
_STANDINGS: dict[str, Standing] = {
    "input-fault": "undefined",
    "inconclusive": "inconclusive",
    "skipped": "skipped",
    "error": "error",
}


@dataclass(frozen=True)
class Settings:
    """How every test of a sweep is run."""

    #: The user's binaries, each as `BINARY` or `TOOL=BINARY`.
    opts: tuple[str, ...] = ()
    #: The other options of `wb.triage`.
    options: Options = field(default_factory=Options)
    #: In place of the RUN lines.
    pipeline: str | None = None
    #: What `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:` may take for true.
    features: tuple[str, ...] = ()
    trust: bool = False
    #: Where each finding gets a report and a bundle.
    folder: Path | None = None
    include_data: bool = False


@dataclass(frozen=True)
class Origin:
    file: str
    #: Of the RUN line, where the test has one.
    line: int | None = None
    #: From 1, where the file is split.
    chunk: int | None = None

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' * bool(self.line)}{f' chunk {self.chunk}' * bool(self.chunk)}"


@dataclass(frozen=True)
class LitTest:
    """One chunk of a file, under one RUN line."""

    origin: Origin
    source: Source
    route: Route | None = None
    #: The user's binaries that stand in for its tools, as `TOOL=BINARY`.
    opts: tuple[str, ...] = ()
    #: Whether it expects a warning, under a flag with which the tool then overlooks that a pass failed.
    may_fail: bool = False


@dataclass(frozen=True)
class Result:
    origin: Origin
    verdict: Verdict | Literal["skipped", "error"]
    summary: str
    #: None where it is about the whole test.
    function: str | None = None
    culprit: str | None = None
    culprit_stage: int | None = None
    #: Equal for findings that seem to have one cause.
    cause: str | None = None
    #: The passes that changed the function.
    passes: tuple[str, ...] = ()
    #: The op that kept a stage from running.
    blocker: str | None = None
    report: str | None = None
    bundle: str | None = None
    seconds: float = 0.0

    @property
    def standing(self) -> Standing:
        if self.verdict == "ok":
            return "right" if self.passes else "unchanged"
        return _STANDINGS.get(self.verdict, "finding")

    @property
    def name(self) -> str:
        return f"{self.origin} @{self.function}" if self.function else str(self.origin)


@dataclass(frozen=True)
class PassCoverage:
    """Of the functions that a pass changed, how many got a verdict on what they compute."""

    name: str
    changed: int
    judged: int
    blockers: Mapping[str, int]


@dataclass(frozen=True)
class Sweep:
    results: tuple[Result, ...]
    #: The findings that the file of known ones has, and its lines that no finding matches any more.
    known: frozenset[Result] = frozenset()
    gone: tuple[str, ...] = ()

    def of(self, standing: Standing) -> list[Result]:
        return [result for result in self.results if result.standing == standing]

    def is_new(self, result: Result) -> bool:
        return result.standing == "finding" and result not in self.known

    @cached_property
    def causes(self) -> dict[str, list[Result]]:
        """The findings by their cause, those with new ones first."""
        groups: dict[str, list[Result]] = {}
        for result in sorted(self.of("finding"), key=self.is_new, reverse=True):
            groups.setdefault(result.cause or "", []).append(result)
        return groups

    @cached_property
    def coverage(self) -> list[PassCoverage]:
        by_pass: dict[str, list[Result]] = {}
        for result in self.results:
            for name in result.passes:
                by_pass.setdefault(name, []).append(result)
        return [
            PassCoverage(
                name,
                len(results),
                sum(result.standing in ("right", "finding") for result in results),
                dict(Counter(result.blocker for result in results if result.blocker).most_common()),
            )
            for name, results in sorted(by_pass.items(), key=lambda item: (-len(item[1]), item[0]))
        ]

    @property
    def exit_code(self) -> int:
        """A sweep that judged nothing has not passed."""
        if any(map(self.is_new, self.results)):
            return 1
        return 0 if self.of("right") or self.of("unchanged") or self.known else 3
