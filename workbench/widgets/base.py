"""What all our widgets share: the viewer's script, its questions, and the selection."""

import logging
import secrets
import threading
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from workbench.errors import Cancelled, UnreadableModule, WorkbenchError
from workbench.ir.locations import OpRef
from workbench.monitor import Monitor
from workbench.views import assets
from workbench.views.answers import QUESTIONS, QUICK, Answers
from workbench.views.wire import Json, encode
from workbench.widgets.downloads import Downloads

_PAGE_SIZE = 128
NO_SESSION: Json = {"runs": [], "current": None, "revision": 0, "progress": None}


def message_of(error: Exception) -> str:
    """What to show in the widget. A fault of our own also goes to the log, with its traceback."""
    if isinstance(error, WorkbenchError):
        return str(error)
    logging.getLogger("workbench").error("The viewer's request failed", exc_info=error)
    return f"The workbench itself failed, which is a bug to report: {type(error).__name__}: {error}"


class Viewer(anywidget.AnyWidget):
    _esm = assets.script("widget")
    _css = assets.style()
    _view = traitlets.Unicode().tag(sync=True)
    #: `Session` of static/types.d.ts. Only the kernel writes it.
    _session = traitlets.Dict(NO_SESSION).tag(sync=True)
    #: The class of the output that stands in for this widget in a saved notebook.
    _saved = traitlets.Unicode().tag(sync=True)

    #: The number of the selected stage.
    stage = traitlets.CInt(0, min=0).tag(sync=True)
    #: The selected op, as an OpRef, or None. It may also be set to an op's id in the selected stage.
    op = traitlets.Any(None).tag(
        sync=True,
        to_json=lambda ref, _: ref and {"stage": ref.stage, "op": ref.op},
        from_json=lambda ref, _: ref and OpRef(**ref),
    )

    def __init__(self, view: str) -> None:
        super().__init__(_view=view, _saved=f"wb-saved-{secrets.token_hex(6)}")
        self._closing = Monitor()
        self._answers = Answers(_PAGE_SIZE, self._closing)
        #: What the viewer may ask for.
        self._handlers: dict[str, Callable[..., object]] = {
            name: getattr(self._answers, name) for name in QUESTIONS
        }
        self._downloads = Downloads()
        self._handlers |= {"module": self._offer_module, "piece": self._downloads.piece}
        self.on_msg(self._receive)

    def close(self) -> None:
        if hasattr(self, "_closing"):
            self._closing.cancel()
        super().close()

    def _offer_module(self, run: int, stage: int) -> Json:
        ir = self._answers.module(run, stage)
        return self._downloads.offer(
            f"stage-{stage}.mlir", lambda path: path.write_text(ir.source(), "utf-8", "replace")
        )

    @traitlets.validate("stage")
    def _check_stage(self, proposal: Any) -> int:
        stage: int = proposal["value"]
        run = self._session["current"]
        # The browser may still be a run behind, so only what Python sets is checked.
        if run is not None and "stage" not in self._property_lock:
            last = len(self._answers.lineage(run).trace.stages) - 1
            if stage > max(0, last):
                raise WorkbenchError(f"There is no stage {stage}. Choose one from 0 to {last}.")
        return stage

    @traitlets.validate("op")
    def _check_op(self, proposal: Any) -> OpRef | None:
        ref = (
            OpRef(self.stage, proposal["value"]) if isinstance(proposal["value"], int) else proposal["value"]
        )
        if ref is not None and not isinstance(ref, OpRef):
            raise WorkbenchError(f"An op is an OpRef, an op's id or None, and not a {type(ref).__name__}.")
        if ref and "op" not in self._property_lock:
            if self._session["current"] is None:
                raise WorkbenchError("There is no case yet, so no op can be selected.")
            self._answers.lineage(self._session["current"]).root(ref)  # Refuses an op that is not there.
            self.stage = ref.stage
        return ref

    def _receive(self, _: object, message: Json, buffers: list[memoryview]) -> None:
        """Slow questions get threads, so that a large diff holds up neither the notebook nor the next step."""
        quick = []
        for request in message["requests"]:
            request["args"] += buffers
            if request["kind"] in QUICK:
                quick.append(request)
            else:
                threading.Thread(target=self._reply, args=([request],), daemon=True).start()
        # Even an empty reply tells the viewer that the kernel is listening.
        if quick or not message["requests"]:
            self._reply(quick)

    def _reply(self, requests: list[Json]) -> None:
        buffers: list[bytes] = []
        replies = []

        def store(data: bytes) -> int:
            buffers.append(data)
            return len(buffers) - 1

        for request in requests:
            try:
                reply: Json = {"json": encode(self._handlers[request["kind"]](*request["args"]), store)}
            except Cancelled:
                reply = {"error": "Cancelled."}
            except UnreadableModule as error:
                reply = {"error": str(error), "place": error.place}
            except Exception as error:
                reply = {"error": message_of(error)}
            replies.append(reply | {"id": request["id"]})
        self.send({"replies": replies}, buffers)
