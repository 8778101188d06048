"""What a process holds after many triages, against what it held after the first few."""

import argparse
import os
import tempfile
from pathlib import Path

import psutil

import workbench as wb
from tests.robustness.material import LOWERING, MODULE, doing, holdings, servers, weighty

WARM_UP = 20


def triage(number: int) -> None:
    """Each module differs, so that a cache without a cap would grow."""
    module = MODULE.replace("@main", f"@f{number}")
    given, pipeline, verdict = [
        (module, "cse,canonicalize", "ok"),
        (weighty(256 + number), "canonicalize,one-shot-bufferize", "ok"),
        (module, ["cse", doing("os.abort()")], "crash"),
        (module, ["cse", doing("raise ValueError")], "pass-failure"),
        (module, LOWERING, "ok"),
    ][number % 5]
    case = wb.triage(given, pipeline, inputs=[2, 3] if given is module else None)
    assert case.finding.verdict == verdict, case
    case.markdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    count = parser.parse_args().count
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = os.environ["TMPDIR"] = folder
        os.environ["WORKBENCH_CACHE_MB"] = "0"
        for done in range(1, count + 1):
            triage(done)
            if done in (WARM_UP, count // 2, count):
                held = ", ".join(f"{value} {name}" for name, value in holdings(Path(folder)).items())
                own = psutil.Process().memory_info().rss / 2**20
                theirs = sum(server.memory_info().rss for server in servers()) / 2**20
                print(
                    f"after {done}: {held}, {own:.1f} MiB, and {theirs:.1f} MiB in fork servers", flush=True
                )


if __name__ == "__main__":
    main()
