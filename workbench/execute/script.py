"""Several calls in order, as plain data, and a runner that treats them as one function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.built_in import Interpreter, Jit
from workbench.execute.executor import Call as StageCall
from workbench.execute.executor import Executor, Nudge
from workbench.execute.model import Fault, Run, RunOptions, Timing, Unsupported
from workbench.execute.runner import Runner
from workbench.execute.signature import Port, Signature, check_inputs
from workbench.ir.attributes import Array
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.model import Trace

#: Calls one entry. Globals keep their values from call to call.
Caller = Callable[[str, Sequence[Array]], Run]


@dataclass(frozen=True)
class Call:
    entry: str
    #: Numbers of values. A memref argument is updated in place.
    arguments: tuple[int, ...]


@dataclass(frozen=True)
class Script:
    """Values are numbered: first the inputs, then the results of each call."""

    inputs: int
    calls: tuple[Call, ...]
    #: The values that the driver returned. The other results follow them as outputs.
    returned: tuple[int, ...] = ()

    @classmethod
    def of(cls, signature: Signature) -> "Script":
        """One call of one function."""
        return cls(len(signature.inputs), (Call(signature.entry, tuple(range(len(signature.inputs)))),))

    @property
    def entries(self) -> list[str]:
        return list(dict.fromkeys(call.entry for call in self.calls))

    def outputs(self, values: int) -> list[int]:
        """The value behind each result of the whole, given how many values there are."""
        return [*self.returned, *(n for n in range(self.inputs, values) if n not in self.returned)]


def play(script: Script, runner: Runner, inputs: Sequence[Array], caller: Caller) -> Run:
    """The calls as one run. It ends with the first call that does not end well."""
    signatures = {entry: runner.signature_of(entry) for entry in script.entries}
    values, runs = list(inputs), list[Run]()
    owners: list[Any] = [None] * len(inputs)
    buffers: set[int] = set()
    for number, call in enumerate(script.calls, 1):
        ports = signatures[call.entry].inputs
        arguments = [np.asarray(values[n], port.dtype) for n, port in zip(call.arguments, ports, strict=True)]
        if all(port.admits(array.shape) for port, array in zip(ports, arguments, strict=True)):
            run = caller(call.entry, arguments)
        else:
            run = Run(runs[-1].executor, "fault", fault=Fault("undefined", "an argument has the wrong shape"))
        runs.append(run)
        if run.status != "ok":
            where = f" (in call {number}, of @{call.entry})" * (len(script.calls) > 1)
            fault = run.fault and replace(run.fault, message=run.fault.message + where)
            return replace(run, fault=fault, printed="".join(each.printed for each in runs), ownership=())
        for position, content in run.buffers.items():
            if content.tobytes() != arguments[position].tobytes():
                values[call.arguments[position]] = content
            buffers.add(call.arguments[position])
        values += run.results
        owners += run.ownership or [None] * len(run.results)
    outputs = script.outputs(len(values))
    return replace(
        runs[-1],
        results=tuple(values[n] for n in outputs),
        buffers={n: values[n] for n in sorted(buffers) if n < script.inputs},
        printed="".join(run.printed for run in runs),
        frees=sum(run.frees for run in runs),
        ownership=tuple(owners[n] for n in outputs),
        seconds=sum(run.seconds for run in runs),
        steps=sum(run.steps for run in runs),
    )


class ScriptRunner(Runner):
    """To the search it is one function, from the script's inputs to the results of all its calls."""

    def __init__(
        self, trace: Trace, toolchain: Toolchain | None, script: Script, options: RunOptions, monitor: Monitor
    ) -> None:
        super().__init__(trace, toolchain, None, options, monitor)
        self.script = script

    @cached_property
    def signature(self) -> Signature:
        script = self.script
        signatures = {entry: self.signature_of(entry) for entry in script.entries}
        ports: dict[int, Port] = {}
        count = script.inputs
        for call in script.calls:
            own = signatures[call.entry]
            if len(call.arguments) != len(own.inputs) or any(n >= count for n in call.arguments):
                raise WorkbenchError(f"The driver's recorded call does not fit {own}. Run the driver again.")
            for number, port in zip(call.arguments, own.inputs, strict=True):
                if number not in ports or (port.kind == "memref" and number < script.inputs):
                    ports[number] = port
            ports |= dict(enumerate(own.results, count))
            count += len(own.results)
        if not script.calls or len(ports) != count or not ports.keys() >= set(script.returned):
            raise WorkbenchError("The driver's recorded calls do not fit this module. Run the driver again.")
        return Signature(
            ", @".join(script.entries),
            tuple(ports[n] for n in range(script.inputs)),
            tuple(ports[n] for n in script.outputs(count)),
        )

    def origin(self, result: int) -> tuple[int, int] | None:
        """The call that gives a result of the whole, and its place there. None for a buffer of the driver's."""
        counts = {entry: len(self.signature_of(entry).results) for entry in self.script.entries}
        made = [(at, n) for at, call in enumerate(self.script.calls) for n in range(counts[call.entry])]
        value = self.script.outputs(self.script.inputs + len(made))[result] - self.script.inputs
        return made[value] if value >= 0 else None

    @property
    def entries(self) -> list[str]:
        return self.script.entries

    def execute(
        self,
        executor: Executor,
        stage: int,
        inputs: Sequence[object],
        options: RunOptions | None = None,
        *,
        wide: bool = False,
        nudge: Nudge | None = None,
    ) -> Run:
        if isinstance(executor, Interpreter):
            limit = {"steps": options.steps} if options and options.steps else {}
            return self.interpret(stage, inputs, options, widen=wide, nudge=nudge, **limit)
        if not isinstance(executor, Jit):
            return Unsupported(f"{executor.title} cannot make several calls in one process").as_run(
                executor.name
            )
        values = check_inputs(self.signature, inputs)
        with self.process(stage, self.entries, options, alternative=executor.alternative) as process:
            return play(self.script, self, values, process.call)

    def first_call(self, entry: str, stage: int, inputs: Sequence[Array], options: RunOptions) -> StageCall:
        given: dict[str, Sequence[Array]] = {}
        with self.process(stage, self.entries, options) as process:

            def call(name: str, arguments: Sequence[Array]) -> Run:
                given.setdefault(name, arguments)
                return process.call(name, arguments)

            play(self.script, self, inputs, call)
        if entry not in given:
            raise Unsupported(f"the run ends before it calls @{entry}")
        return super().first_call(entry, stage, given[entry], options)

    def interpret(
        self, stage: int, inputs: Sequence[object], options: RunOptions | None = None, **keywords: Any
    ) -> Run:
        caller = interpreting(self, stage, options, **keywords)
        return play(self.script, self, check_inputs(self.signature, inputs), caller)

    def time(
        self,
        stage: int,
        inputs: Sequence[object],
        warmup: int = 1,
        repeats: int = 5,
        options: RunOptions | None = None,
    ) -> Timing:
        values = check_inputs(self.signature, inputs)
        return time_last_call(self, stage, values, warmup, lambda _: repeats, options)[0]


def time_last_call(
    runner: Runner,
    stage: int,
    inputs: Sequence[Array],
    warmup: int,
    repeats: Callable[[float], int],
    options: RunOptions | None = None,
) -> tuple[Timing, float]:
    """Make every call once, which gives the outputs, and then repeat the last, given how long it took.

    Also gives the time of the calls before the last.
    """
    script = runner.script if isinstance(runner, ScriptRunner) else Script.of(runner.signature)
    calls: list[tuple[Sequence[Array], Run]] = []
    with runner.process(stage, script.entries, options, timed=True) as process:

        def call(entry: str, arguments: Sequence[Array]) -> Run:
            calls.append((arguments, process.call(entry, arguments)))
            return calls[-1][1]

        first = play(script, runner, inputs, call)
        if first.status != "ok":
            return Timing(first), 0
        arguments, last = calls.pop()
        timing = process.time(script.calls[-1].entry, arguments, warmup, repeats(last.seconds))
    return replace(timing, run=first) if timing.run.status == "ok" else timing, sum(
        r.seconds for _, r in calls
    )


def interpreting(runner: Runner, stage: int, options: RunOptions | None, **keywords: Any) -> Caller:
    """What `Runner.process` is for the JIT. A listener with a `function` hears only the calls of that."""
    from workbench.execute.interpreter.run import Process

    process, listener = Process(), keywords.pop("listener", None)
    watched = getattr(listener, "function", None)

    def call(entry: str, arguments: Sequence[Array]) -> Run:
        hears = listener if watched is None or watched.symbol == entry else None
        return Runner.interpret(
            runner, stage, arguments, options, entry=entry, process=process, listener=hears, **keywords
        )

    return call
