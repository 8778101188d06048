"""A worker that stays, for libraries that are slow to import and may crash."""

import atexit
import math
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil

from workbench.monitor import Monitor
from workbench.toolchain.model import Limits
from workbench.toolchain.process.launch import Host
from workbench.toolchain.process.session import Session
from workbench.toolchain.worker.resident import ARRAY

_POLL_SECONDS = 0.05


class Raised(Exception):
    """The function raised. The message is its exception's type and text."""


class _Watch(Monitor):
    def __init__(self, check: Callable[[], None]) -> None:
        super().__init__()
        self._check = check

    def check(self) -> None:
        self._check()


class Resident:
    """Calls the functions of one module, one at a time. The process starts with the first call."""

    def __init__(self, module: str) -> None:
        self.module = module
        self._forget()
        atexit.register(self.close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._session: Session | None = None

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def call(self, function: str, arguments: dict[str, Any], check: Callable[[], None]) -> Any:
        """Raises Raised or ProcessDied. `check` is called while it waits, and may raise to end the call."""
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            check()
        try:
            if self._session and not psutil.pid_exists(self._session.child.pid):
                self.close()
            self._session = self._session or Session(Host(), Limits(seconds=math.inf), Monitor())
            self._session.monitor = _Watch(check)
            return call_in(self._session, self.module, function, arguments)
        except Raised:
            raise
        except BaseException:
            self.close()
            raise
        finally:
            if self._session:
                self._session.monitor = Monitor()  # `check` may hold a whole run.
            self._lock.release()


def call_in(session: Session, module: str, function: str, arguments: dict[str, Any]) -> Any:
    """Arguments are pickled. The result is made of arrays and builtin types, and its tuples become lists."""
    returned, value = session.call("resident.call", module=module, function=function, arguments=arguments)
    if not returned:
        raise Raised(value)
    return _restored(value)


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return [_restored(each) for each in value]
    if not isinstance(value, dict):
        return value
    if ARRAY not in value:
        return {key: _restored(each) for key, each in value.items()}
    name, shape, data = value[ARRAY]
    if name not in np.sctypeDict:
        import ml_dtypes  # noqa: F401 (gives NumPy the names of bf16 and f8)
    array = np.frombuffer(data, name)
    return array.item() if shape is None else array.reshape(shape)
