"""The results of a sweep so far, so that an interrupted one resumes. A sweep that ends removes them."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbench.cache import Cache, key_of
from workbench.errors import WorkbenchError
from workbench.replay.archive import Damaged
from workbench.replay.manifest import Reader, Writer
from workbench.suite.judge import make_test_job
from workbench.suite.model import LitTest, Result, Settings
from workbench.toolchain.choose import open_toolchain

_Results = tuple[Result, ...]


class Journal:
    """It only saves time, so whatever goes wrong with it means that a test runs again."""

    def __init__(self, paths: Sequence[Path], settings: Settings) -> None:
        self._settings, self._writer, self._reader = settings, Writer(), Reader()
        folder = settings.folder and settings.folder.parent
        name = key_of(os.getcwd(), repr(paths), repr(replace(settings, folder=folder)))
        self._path = Cache().folder / f"{name}.sweep"
        self._entries: dict[str, object] = {}
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    self._entries.update(json.loads(line))

    def _key(self, test: LitTest) -> str:
        """It changes with the test, and when its compiler is rebuilt."""
        return key_of(
            repr(test), open_toolchain(make_test_job(test, self._settings).toolchain).info.fingerprint
        )

    def get(self, test: LitTest) -> _Results | None:
        with suppress(WorkbenchError, Damaged):
            if self._entries and (entry := self._entries.get(self._key(test))):
                results: _Results = self._reader.read(entry, _Results)
                if all(
                    os.path.exists(path) for each in results for path in (each.report, each.bundle) if path
                ):
                    return results
        return None

    def put(self, test: LitTest, results: Sequence[Result]) -> None:
        with suppress(WorkbenchError, OSError):
            line = json.dumps({self._key(test): self._writer.write(tuple(results), _Results)})
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(f"\n{line}")

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()
