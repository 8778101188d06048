"""The part of a failed pass's stderr that a person needs."""

import re

#: What LLVM says before it aborts.
COMPLAINT = re.compile(r"Assertion .*failed.*|LLVM ERROR: .*|UNREACHABLE executed.*")
_FRAME = re.compile(r" *#?\d+ +(?:\S+ +)?0x[0-9a-f]{6,}\b")
_BOILERPLATE = re.compile(
    r"PLEASE submit a bug report|Please report issues to|Stack dump|\d+\.\s+Program arguments: "
)
_HANDLER = re.compile(
    r"llvm::sys::|SignalHandler|libc\.so|__restore_rt|pthread_kill|\b(?:raise|abort|__assert_fail)\b"
)
_PASS_MANAGER = "OpToOpPassAdaptor::run"
_MOST_LINES, _MOST_FRAMES = 20, 10


def gist(stderr: str) -> list[str]:
    """The last lines. Of a stack, the top: from below the signal handler to the pass manager."""
    lines = [line for line in stderr.strip().splitlines() if not _BOILERPLATE.match(line)]
    frames = [line for line in lines if _FRAME.match(line)]
    said = [line for line in lines if not _FRAME.match(line)][-_MOST_LINES:]
    end = next((at for at, frame in enumerate(frames) if _PASS_MANAGER in frame), len(frames))
    start = max(
        (at + 1 for at, frame in enumerate(frames[:end][:_MOST_FRAMES]) if _HANDLER.search(frame)), default=0
    )
    shown = frames[start:end][:_MOST_FRAMES] or frames[:_MOST_FRAMES]
    left = len(frames) - len(shown)
    return [*said, *shown, *[f"({left} of {len(frames)} frames left out; --json has all)"] * (left > 0)]
