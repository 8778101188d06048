"""Runs a user's driver once and writes down its calls. Every stage then replays them, without the function."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.model import Run
from workbench.execute.runner import Runner
from workbench.execute.script import Call, Caller, Script, ScriptRunner, interpreting, play
from workbench.execute.signature import Signature, check_inputs
from workbench.ir.attributes import Array
from workbench.localize.job.expect import expected_outputs
from workbench.localize.model import Checks, Job, Note, Triage
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.model import Trace

MAX_CALLS = 1000
#: If stage 0 cannot run, the driver is tried on so many later stages.
_MAX_LATE_STAGES = 12

#: Starts a process in which these entries can be called.
_Start = Callable[[list[str]], AbstractContextManager[Caller]]


def open_runner(trace: Trace, toolchain: Toolchain | None, checks: Checks, monitor: Monitor) -> Runner:
    """A runner of the entry, or of the calls that a driver made."""
    if checks.script:
        return ScriptRunner(trace, toolchain, checks.script, checks.run, monitor)
    return Runner(trace, toolchain, checks.entry, checks.run, monitor)


def with_recorded_driver(job: Job, trace: Trace, toolchain: Toolchain | None, monitor: Monitor) -> Job:
    """The job with a script and its arrays in place of the driver."""
    checks, failed = job.checks, trace.failed
    stages = [s for s in trace.stages[: failed.index if failed else None] if s.changed and s.ir]
    if not checks.driver or not checks.execute or not stages or not (stages[0].ir and stages[0].ir.tree):
        return job
    monitor.report("Running the driver")
    with Runner(trace, toolchain, None, checks.run, monitor) as runner:
        late = stages[:0:-1][:: -(-len(stages) // _MAX_LATE_STAGES)][::-1]
        recording = _first_that_runs(runner, checks, [stage.index for stage in (stages[0], *late)])
    script, inputs = recording.script(), tuple(recording.inputs)
    recorded = replace(checks, driver=None, script=script, inputs=inputs, expect=None)
    if checks.expect is None or recording.stopped:
        return replace(job, checks=recorded)
    with open_runner(trace, toolchain, recorded, monitor) as runner:
        results = runner.signature.results
    if recording.returned is None:
        raise WorkbenchError(
            "The driver must return arrays just as `call` gave or filled them, so that they can be held against "
            "the expected ones. Move the work that it does on them into the reference."
        )
    returned = Signature("driver", (), results[: len(script.returned)])
    given, expect = _copies(checks.inputs or ()), checks.expect
    values = expected_outputs(returned, (lambda: expect(*given)) if callable(expect) else expect, ())
    others = [array for n, array in enumerate(recording.results, len(inputs)) if n not in script.returned]
    return replace(job, checks=replace(recorded, expect=(*values.values(), *others)))


def _first_that_runs(runner: Runner, checks: Checks, stages: Sequence[int]) -> "_Recording":
    """If the driver cannot get to its end, the calls up to the one that fails: the search then meets that too."""
    attempts: list[_Recording] = []
    for stage in stages:

        @contextmanager
        def compiled(entries: list[str], stage: int = stage) -> Iterator[Caller]:
            with runner.process(stage, entries) as process:
                yield process.call

        def interpreted(_: list[str], stage: int = stage) -> AbstractContextManager[Caller]:
            return nullcontext(interpreting(runner, stage, None))

        for start in (compiled, interpreted):
            attempts.append(_Recording(runner, start))
            attempts[-1].record(checks)
            if not attempts[-1].stopped:
                return attempts[-1]
        if any(attempt.stopped and attempt.stopped.status != "unsupported" for attempt in attempts):
            break
    return max(attempts, key=lambda attempt: len(attempt.calls))


def _copies(values: Sequence[Any]) -> list[Any]:
    return [value.copy() if isinstance(value, np.ndarray) else value for value in values]


class _Stopped(BaseException):
    """Ends the driver at a call that failed, past any `except Exception` of its own."""


@dataclass(eq=False)
class _Value:
    """An array in the driver's hands, and the input or result that it stands for."""

    held: Any
    content: bytes
    is_result: bool
    index: int


class _Recording:
    def __init__(self, runner: Runner, start: _Start) -> None:
        self._runner, self._start = runner, start
        self._process = ExitStack()
        self._entries: list[str] = []
        self._values: dict[int, _Value] = {}
        self._overwritten: dict[int, tuple[Array, Array]] = {}
        self.inputs: list[Array] = []
        self.results: list[Array] = []
        self.calls: list[tuple[str, list[_Value]]] = []
        #: None if the driver returned nothing, or something that it computed itself.
        self.returned: list[_Value] | None = None
        self.stopped: Run | None = None

    def record(self, checks: Checks) -> None:
        assert checks.driver
        try:
            answer = checks.driver(self.call, *_copies(checks.inputs or ()))
            answer = list(answer.values()) if isinstance(answer, dict) else answer
            known = [self._known(each) for each in (answer if isinstance(answer, tuple | list) else [answer])]
            self.returned = [value for value in known if value] if known and all(known) else None
        except _Stopped:
            pass
        except WorkbenchError:
            raise
        except Exception as error:
            raise WorkbenchError(
                f"The driver raised {type(error).__name__}: {error}. It is called with `call`, and then one "
                f"argument for each of the {len(checks.inputs or ())} inputs."
            ) from None
        finally:
            self._process.close()
            for array, original in self._overwritten.values():  # It may run again, on the same arrays.
                array[...] = original
        if not self.calls:
            raise WorkbenchError("The driver made no call. Have it call an entry, as in call('main', x).")

    def script(self) -> Script:
        def numbers(values: Sequence[_Value]) -> tuple[int, ...]:
            return tuple(value.index + value.is_result * len(self.inputs) for value in values)

        calls = tuple(Call(entry, numbers(values)) for entry, values in self.calls)
        return Script(len(self.inputs), calls, numbers(self.returned or ()))

    def call(self, entry: str, *given: Any) -> Any:
        """Gives None, the result, or a tuple of them. An array passed for a memref is updated in place."""
        if len(self.calls) >= MAX_CALLS:
            raise WorkbenchError(f"The driver makes more than the limit of {MAX_CALLS} calls. Make fewer.")
        signature = self._runner.signature_of(str(entry))
        arguments = check_inputs(signature, given)
        if signature.entry not in self._entries:
            self._restart(signature.entry)
        values = [self._known(held) or self._input(held, a) for held, a in zip(given, arguments, strict=True)]
        self.calls.append((signature.entry, values))
        run = self._checked(self._caller(signature.entry, arguments))
        for position, content in run.buffers.items():
            if content.tobytes() != arguments[position].tobytes():
                self._overwrite(values[position], content, f"argument {position} of @{signature.entry}")
        held = [self._result(result) for result in run.results]
        return held[0] if len(held) == 1 else tuple(held) or None

    def _restart(self, entry: str) -> None:
        """Only the entries that are called get compiled, so a new one needs a new process."""
        self._process.close()
        self._entries.append(entry)
        self._caller: Caller = self._process.enter_context(self._start(self._entries))
        if self.calls:
            play(self.script(), self._runner, self.inputs, self._caller)

    def _checked(self, run: Run) -> Run:
        if run.status != "ok":
            self.stopped = run
            raise _Stopped
        return run

    def _known(self, held: Any) -> _Value | None:
        """None for an array that is new, or that the driver has changed since."""
        value = self._values.get(id(held))
        return value if value and value.content == held.tobytes() else None

    def _input(self, held: Any, array: Array) -> _Value:
        self.inputs.append(array.copy())
        if not isinstance(held, np.ndarray):
            return _Value(held, b"", False, len(self.inputs) - 1)
        value = self._values[id(held)] = _Value(held, held.tobytes(), False, len(self.inputs) - 1)
        return value

    def _result(self, array: Array) -> Array:
        self.results.append(array)
        held = np.array(array)
        self._values[id(held)] = _Value(held, held.tobytes(), True, len(self.results) - 1)
        return held

    def _overwrite(self, value: _Value, content: Array, subject: str) -> None:
        held = value.held
        if not isinstance(held, np.ndarray) or not held.flags.writeable:
            raise WorkbenchError(f"The call writes to {subject}. Pass a NumPy array that can be written to.")
        self._overwritten.setdefault(id(held), (held, held.copy()))
        held[...] = content
        value.content = held.tobytes()
        if value.is_result:
            self.results[value.index] = content


def driver_notes(triage: Triage, toolchain: Toolchain | None, monitor: Monitor) -> tuple[Note, ...]:
    """Which call is behind each wrong result, since they are numbered through all calls."""
    checks = triage.job.checks
    wrong = {mismatch.output for mismatch in triage.finding.mismatches}
    if not checks.script or not wrong:
        return ()
    with ScriptRunner(triage.trace, toolchain, checks.script, checks.run, monitor) as runner:
        names = {index: f"result {index}" for index in range(len(runner.signature.results))}
        origins = sorted(
            (origin, name)
            for index, name in names.items()
            if name in wrong and (origin := runner.origin(index))
        )
    parts = [
        f"{name} is result {place} of call {call + 1} (@{checks.script.calls[call].entry})"
        for (call, place), name in origins[:3]
    ]
    return (Note("driver", f"Of the driver's wrong outputs, {', and '.join(parts)}."),) if parts else ()
