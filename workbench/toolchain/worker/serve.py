"""The request loop of one session. A request names a function of this package, as "module.function"."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import pickle
import sys
import traceback
from typing import Any, BinaryIO

#: Written to stderr before each reply, so that the parent knows which call an output belongs to.
END_OF_OUTPUT = b"\0end of call\0"
PROTOCOL = 4

_replies: BinaryIO


class Refusal(Exception):
    """The user's input is at fault. The message is for them."""


def emit(event: Any) -> None:
    """Send a value to the parent now, so that it outlives a crash later in this call."""
    _send("event", event)


def flush_output() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    with contextlib.suppress(OSError, TypeError):
        ctypes.CDLL(None).fflush(None)


def serve() -> None:
    global _replies
    requests, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a pass prints or reads must stay clear of the messages.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while requests.peek(1):
        kind, value = _handle(*pickle.load(requests))
        flush_output()
        os.write(2, END_OF_OUTPUT)
        _send(kind, value)


def _handle(handler: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    module, _, function = handler.rpartition(".")
    try:
        return "result", getattr(importlib.import_module(f".{module}", __package__), function)(**arguments)
    except Refusal as refusal:
        return "refusal", str(refusal)
    except Exception:
        return "error", traceback.format_exc()


def _send(kind: str, value: Any) -> None:
    pickle.dump((kind, value), _replies, PROTOCOL)
    _replies.flush()
