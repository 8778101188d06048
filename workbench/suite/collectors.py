"""The tests of `workbench check` as pytest items, one for each chunk and RUN line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from workbench.monitor import Monitor
from workbench.suite.collect import Suite
from workbench.suite.judge import check_settings, run_test
from workbench.suite.known import Known
from workbench.suite.model import LitTest, Result, Settings


class LitCollection:
    """A pytest plugin for one session."""

    def __init__(self, paths: list[Path], settings: Settings, known: Path | None) -> None:
        check_settings(settings)
        self.settings, self.suite = settings, Suite(paths, settings)
        self.known = Known(known) if known else None
        self._files = set(self.suite.files)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        return LitFile.from_parent(parent, path=file_path, owner=self) if file_path in self._files else None


class LitFile(pytest.File):
    def __init__(self, *, owner: LitCollection, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._owner = owner

    def collect(self) -> Iterator[pytest.Item]:
        for test in self._owner.suite.tests(self.path):
            parts = {"line": test.origin.line, "chunk": test.origin.chunk}
            name = "-".join(f"{word}-{number}" for word, number in parts.items() if number) or "file"
            yield LitItem.from_parent(self, name=name, test=test, owner=self._owner)


class LitItem(pytest.Item):
    """Fails on a new finding, and is skipped if no function was judged."""

    def __init__(self, *, test: LitTest | Result, owner: LitCollection, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._test, self._owner = test, owner

    def runtest(self) -> None:
        test, known = self._test, self._owner.known
        results = [test] if isinstance(test, Result) else run_test(test, self._owner.settings, Monitor())
        self.user_properties += [(f"@{each.function}", each.verdict) for each in results if each.function]
        findings = [each for each in results if each.standing == "finding"]
        if new := [each for each in findings if not (known and known.has(each))]:
            pytest.fail(_described(new), pytrace=False)
        if findings:
            pytest.xfail(_described(findings))
        if all(each.verdict != "ok" for each in results):
            pytest.skip(results[0].summary)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._test.origin.line or 1) - 1, str(self._test.origin)


def _described(findings: list[Result]) -> str:
    lines = ((f"{each.name}: {each.verdict}: {each.summary}", each.report, each.bundle) for each in findings)
    return "\n".join(line for group in lines for line in group if line)
