"""Runs a command as a fresh process with an empty cache, and measures it with all its workers."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

WORKBENCH = [sys.executable, "-m", "workbench"]

#: Adopts the workers that outlive their parent, so that their CPU time counts too.
_ADOPTER = """
import contextlib, ctypes, os, sys, time
ctypes.CDLL(None).prctl(36, 1)
start = time.perf_counter()
code = os.spawnvp(os.P_WAIT, sys.argv[2], sys.argv[2:])
seconds = time.perf_counter() - start
with contextlib.suppress(ChildProcessError):
    while os.wait():
        pass
print(seconds, sum(os.times()[2:4]), file=open(sys.argv[1], "w"), flush=True)
sys.exit(code)
"""


@dataclass(frozen=True, order=True)
class Measured:
    seconds: float
    cpu: float
    #: The peak of the process and all its workers together; pages that they share count once.
    megabytes: float = 0
    stdout: str = ""

    def __add__(self, other: "Measured") -> "Measured":
        return Measured(
            self.seconds + other.seconds, self.cpu + other.cpu, max(self.megabytes, other.megabytes)
        )


def measure(argv: list, cache: Path | None = None, expect: int = 0, memory: bool = False) -> Measured:
    with (
        tempfile.TemporaryDirectory() as folder,
        open(f"{folder}/out", "w+") as out,
        open(f"{folder}/err", "w+b") as err,
    ):
        environment, peak = {**os.environ, "WORKBENCH_CACHE": str(cache or f"{folder}/cache")}, 0
        command = [sys.executable, "-S", "-c", _ADOPTER, f"{folder}/times", *map(str, argv)]
        process = subprocess.Popen(command, stdout=out, stderr=err, env=environment)
        while memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                workers = psutil.Process(process.pid).children(recursive=True)
                peak = max(peak, sum(each.memory_full_info().pss for each in workers))
            time.sleep(0.25)  # Each look at a large process takes tens of milliseconds.
        code = process.wait()
        out.seek(0), err.seek(0)
        assert code == expect, (argv[:5], code, err.read(2000), out.read(3000))
        return Measured(*map(float, Path(f"{folder}/times").read_text().split()), peak / 1e6, out.read())


def row(job: str, ours: Measured, baseline: str, theirs: Measured) -> None:
    print(
        f"{job}: {ours.seconds:.2f} s ({ours.cpu:.2f} of CPU); {baseline}: {theirs.seconds:.2f} s ({theirs.cpu:.2f}); "
        f"ratio {ours.seconds / theirs.seconds:.2f} ({ours.cpu / theirs.cpu:.2f})",
        flush=True,
    )


def size_row(job: str, ours: float, baseline: str, theirs: float) -> None:
    print(f"{job}: {ours:.0f} MB; {baseline}: {theirs:.0f} MB; ratio {ours / theirs:.2f}", flush=True)
