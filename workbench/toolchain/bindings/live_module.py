"""A module that lives in a bindings worker: loads it, runs passes on it, and takes its snapshots."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from workbench.ir.constants import ELIDED, Constants
from workbench.ir.locations import file_positions, labels, strip_locations
from workbench.ir.scan import quote
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir.spans import op_spans
from workbench.scratch import NoRoom
from workbench.toolchain.inputs.source import fatal_input, invalid_input, unreadable
from workbench.toolchain.model import Diagnostic, Outcome, Pass, Source
from workbench.toolchain.pipeline.scripted import schedule_pipeline
from workbench.toolchain.pipeline.syntax import print_pipeline
from workbench.toolchain.process.clock import pass_seconds
from workbench.toolchain.process.session import Session, WorkerError
from workbench.toolchain.process.watch import ProcessDied

#: Reading and printing are not the work of a pass, so a short time limit does not apply to them.
OWN_WORK_SECONDS = 600
#: A larger module goes to the worker as a file.
_LARGE = 1 << 20
_PIECE = 1 << 18
_NUMBERED_CONSTANT = re.compile(r"wb_constant<(\d+)>")


def plan_work(passes: Sequence[Pass], folder: Path) -> list[tuple[str, ...]]:
    """The items of `worker.stepping.run`. Native passes in a row make one pipeline."""
    work: list[tuple[str, ...]] = []
    for kind, steps in groupby(passes, lambda step: step.kind):
        if kind == "native":
            row = list(steps)
            work.append(("pipeline", print_pipeline(row), *(print_pipeline([step]) for step in row)))
        elif kind == "transform":
            work += [("pipeline", f"builtin.module({schedule_pipeline(step, folder)})") for step in steps]
        else:
            work += [("python", step.name, step.code, *step.anchor) for step in steps]
    return work


#: What Python says of the worker itself, when a Python pass crashes.
_OWN_FRAMES = re.compile(r'^(?:  File "[^"\n]*[/\\]toolchain[/\\]worker[/\\]|Extension modules: ).*\n?', re.M)


def _write(data: str | bytes, path: Path) -> None:
    """In pieces, since a copy of a large module takes longer than writing it."""
    try:
        with path.open("wb") as file:
            for start in range(0, len(data), _PIECE):
                piece = data[start : start + _PIECE]
                file.write(piece.encode(errors="replace") if isinstance(piece, str) else piece)
    except OSError as error:
        raise NoRoom(error.strerror) from None


class LiveModule:
    def __init__(self, session: Session, constants: Constants, scratch: Path, toolchain: str) -> None:
        self.session, self.constants, self.scratch, self.toolchain = session, constants, scratch, toolchain
        self.name = ""
        self.diagnostics: list[Diagnostic] = []
        self.numbered: dict[str, str] = {}
        self.without_data = {ELIDED}
        #: The size of the module as it was last seen.
        self.lines = 0
        #: Whether the module is known to be valid, and no pass has touched it since.
        self.is_sound = False
        #: The last stage that changed the module: its number, snapshot and generic form.
        self.last: tuple[int, Snapshot, str] | None = None

    def load(self, source: Source) -> Outcome | None:
        """Read the module. Gives an outcome only if it parses but is invalid."""
        self.name = source.name
        try:
            # While the worker parses the text, this process can take the constants out of it.
            with ThreadPoolExecutor(1) as pool:
                bare = pool.submit(self.constants.extract_input, source.data)
                if isinstance(source.data, str) and len(source.data) < _LARGE:
                    loaded = self.call("stepping.parse", source=source.data.encode(errors="replace"))
                else:
                    _write(source.data, path := self.scratch / "input")
                    loaded = self.call("stepping.load", path=str(path), is_text=isinstance(source.data, str))
        except ProcessDied as death:
            raise fatal_input(source, self.toolchain, death.ending, death.output) from None
        if not loaded:
            if invalid := invalid_input(source, self.diagnostics, self.constants):
                return invalid
            raise unreadable(source, self.diagnostics, self.toolchain)
        self.without_data.update(self.constants.missing(bare.result()))
        self.is_sound, self.lines = True, bare.result().count("\n")
        return None

    def advance(self, stage: int, passes: Sequence[Pass], relocate: bool) -> Outcome:
        """Run the pass of one stage."""
        try:
            outcome, reply = self.run(passes, verify_each=False, label_as=stage if relocate else None)
            if reply is None:
                assert self.last
                return replace(outcome, ir=self.last[1])
            text, generic = reply["text"], reply["generic"]
            last = self.last if reply["valid"] else None
            if last and last[1].text == text and strip_locations(last[2]) == strip_locations(generic):
                if relocate:  # The pass may have changed locations alone.
                    self.relocate(last[0], valid=True, want_print=False)
                return replace(outcome, ir=last[1])
            if relocate or outcome.status != "ok":
                labelled = reply["labelled"] or self.relocate(stage, reply["valid"], want_print=True)
            else:
                labelled = self.call("stepping.label_copy", scratch=str(self.scratch), valid=True)
            if outcome.status == "verifier":
                self.call("stepping.verify")
        except ProcessDied as death:
            return self.died(death)
        self.last = stage, self.snapshot(text, generic, labelled), generic
        return replace(outcome, ir=self.last[1], diagnostics=outcome.diagnostics + self.take_diagnostics())

    def run_whole(self, passes: Sequence[Pass], verify_each: bool, threads: bool) -> Outcome:
        try:
            outcome, reply = self.run(passes, verify_each, label_as=0, threads=threads)
            assert reply
            labelled = reply["labelled"] or self.relocate(0, reply["valid"], want_print=True)
        except ProcessDied as death:
            return self.died(death)
        ir = self.snapshot(reply["text"], reply["generic"], labelled)
        return replace(outcome, ir=ir, status=outcome.status if reply["valid"] else "verifier")

    def run(
        self, passes: Sequence[Pass], verify_each: bool, label_as: int | None, threads: bool = False
    ) -> tuple[Outcome, dict[str, Any] | None]:
        """The outcome without its module, and the prints. No prints: nothing has changed."""
        work = plan_work(passes, self.scratch)
        self.is_sound &= not passes
        limit = pass_seconds(self.session.limits, self.lines, self.constants) * len(passes)
        succeeded, seconds = self.call(
            "stepping.run", limit or OWN_WORK_SECONDS, work=work, verify_each=verify_each, threads=threads
        )
        stderr = self.session.printed
        reply = self.call(
            "stepping.inspect",
            max(limit, OWN_WORK_SECONDS / 10),
            last_stage=self.last and self.last[0],
            label_as=label_as,
            scratch=str(self.scratch),
        )
        outcome = Outcome(
            "ok" if succeeded else "pass-failure", None, seconds if passes else None, (), stderr
        )
        if reply is None:
            return replace(outcome, diagnostics=self.take_diagnostics()), None
        for number, attribute in reply["constants"].items():
            self.numbered[str(number)] = self.constants.extract(attribute).rpartition("> : ")[0] + ">"
        for form in ("text", "generic"):
            text = _NUMBERED_CONSTANT.sub(lambda match: self.numbered.get(match[1], match[0]), reply[form])
            reply[form] = self.constants.extract(text).rstrip("\n") + "\n"
        self.lines = reply["text"].count("\n")
        reply["generic"] = reply["generic"].replace('loc("-":', f"loc({quote(self.name)}:")
        if set(self.constants.missing(reply["text"])) - self.without_data:
            self.constants.extract(self.call("stepping.with_resources"))
            self.without_data.update(self.constants.missing(reply["text"]))
        if succeeded and not reply["valid"]:
            outcome = replace(outcome, status="verifier")
        return replace(outcome, diagnostics=self.take_diagnostics()), reply

    def snapshot(self, text: str, generic: str, labelled: str) -> Snapshot:
        return Snapshot(text, self.constants, lambda: Structure(generic, op_spans(labelled)))

    def relocate(self, stage: int, valid: bool, want_print: bool) -> str:
        scratch = str(self.scratch)
        return str(
            self.call("stepping.relocate", stage=stage, scratch=scratch, valid=valid, want_print=want_print)
        )

    def died(self, death: ProcessDied) -> Outcome:
        if self.is_sound:
            raise WorkerError(
                f"The workbench's worker {death.ending} while it printed a valid module. "
                f"Please report this:\n{death.output[:500]}".strip()
            )
        output = _OWN_FRAMES.sub("", death.output)
        return Outcome(death.status, None, None, self.take_diagnostics(), output, death.ending)

    def call(self, handler: str, seconds: float = OWN_WORK_SECONDS, /, **arguments: Any) -> Any:
        def note(event: dict[str, Any] | None) -> None:
            if event is None:
                self.is_sound = True
            else:
                self.diagnostics.append(self.diagnostic(event))

        return self.session.call(handler, seconds=seconds, on_event=note, **arguments)

    def diagnostic(self, event: dict[str, Any]) -> Diagnostic:
        position = next(iter(file_positions(event["location"])), None)
        if position and position.file == "-":
            position = replace(position, file=self.name)
        op = next(iter(labels(event["location"])), None)
        return Diagnostic(
            event["severity"], event["message"], op, position, tuple(map(self.diagnostic, event["notes"]))
        )

    def take_diagnostics(self) -> tuple[Diagnostic, ...]:
        taken, self.diagnostics = tuple(dict.fromkeys(self.diagnostics)), []
        return taken
