"""Keeps news for the browser to a pace that it can draw."""

import threading
from collections.abc import Callable

_SECONDS = 0.1


class Throttle:
    """Of calls in quick succession, the first is made at once and the last a moment later.

    The last one matters most: it names the pass that hangs.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_resting = False
        self._next: Callable[[], None] | None = None

    def __call__(self, action: Callable[[], None]) -> None:
        with self._lock:
            if self._is_resting:
                self._next = action
                return
            self._is_resting = True
        self._run(action)

    def _run(self, action: Callable[[], None]) -> None:
        action()
        timer = threading.Timer(_SECONDS, self._wake)
        timer.daemon = True
        timer.start()

    def _wake(self) -> None:
        with self._lock:
            action, self._next = self._next, None
            self._is_resting = action is not None
        if action:
            self._run(action)
