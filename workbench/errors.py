"""The errors that reach users."""

import difflib
from collections.abc import Iterable


class WorkbenchError(Exception):
    """Bad input or a missing tool. The message names the cause and the next step."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class UnreadableModule(WorkbenchError):
    """This toolchain cannot parse the module."""

    def __init__(self, message: str, place: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        #: The line and column at which the parser stopped, from 1.
        self.place = place


class InvalidPipeline(WorkbenchError):
    """The pipeline is malformed, or this toolchain lacks one of its passes or options."""


class Cancelled(BaseException):
    """The user stopped the work. Like KeyboardInterrupt, `except Exception` lets it through."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest spellings and a leading space, or nothing if none is near."""
    near = difflib.get_close_matches(word, list(choices), n=3, cutoff=0.6)
    likeness = [difflib.SequenceMatcher(None, name, word).ratio() for name in near]
    # Beside a plain slip of the finger, the more distant names are noise.
    near = [name for name, ratio in zip(near, likeness, strict=True) if ratio > likeness[0] - 0.1]
    return f" Did you mean {' or '.join(repr(name) for name in near)}?" if near else ""
