"""A sweep from its paths to its results."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from workbench.monitor import Monitor
from workbench.suite.collect import Suite
from workbench.suite.journal import Journal
from workbench.suite.judge import check_settings
from workbench.suite.model import LitTest, Result, Settings
from workbench.suite.workers import run_all


def run_suite(paths: Sequence[Path], settings: Settings, jobs: int, monitor: Monitor) -> tuple[Result, ...]:
    """In the order of the files."""
    suite, journal = Suite(paths, settings), Journal(paths, settings)
    check_settings(settings)
    monitor.report("Reading the tests")
    tests = [test for file in suite.files for test in suite.tests(file)]
    done = {test: (test,) if isinstance(test, Result) else journal.get(test) for test in tests}
    left = [test for test, results in done.items() if isinstance(test, LitTest) and results is None]
    findings = 0
    monitor.report("Checking", len(done) - len(left), len(done))
    with closing(run_all(left, settings, jobs)) as finished:
        for count, (test, results) in enumerate(finished, len(done) - len(left) + 1):
            done[test] = tuple(results)
            journal.put(test, results)
            findings += sum(result.standing == "finding" for result in results)
            monitor.report("Checking", count, len(done), f"{findings} found; {test.origin}")
    journal.remove()
    return tuple(result for results in done.values() for result in results or ())
