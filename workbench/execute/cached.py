"""Keeps the runs of stages on disk, so that a rerun executes only what has changed."""

import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from workbench.cache import Cache, key_of
from workbench.execute.interpreter import DEFAULT_STEPS, has_user_rules
from workbench.execute.model import Fault, Leak, Ownership, Run, RunOptions
from workbench.execute.runner import Runner
from workbench.execute.script import ScriptRunner
from workbench.ir.attributes import Array
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.model import Limits
from workbench.trace.model import Stage

#: A quicker run is not worth a file.
_WORTH_SECONDS = 0.01
#: Code that names these may give another result each time.
_UNSTEADY = ("omp.", "__kmpc", "async.", "clock", "Time")
_RANDOM = re.compile("rand(?<!operand)")


class CachedRunner:
    def __init__(self, runner: Runner, toolchain: Toolchain | None, enabled: bool) -> None:
        self.runner, self.toolchain = runner, toolchain
        self.cache = Cache()
        # What a library, a hook or a user's lowering pass does is not part of any key.
        options, spec = runner.options, toolchain.spec if toolchain else None
        foreign = options.shared_libs or "python" in options.lowering or (spec and spec.setup)
        enabled = enabled and not isinstance(runner, ScriptRunner)  # Nor are a driver's calls.
        self.enabled = enabled and bool(self.cache.capacity) and not foreign

    def run(self, stage: int, inputs: Sequence[Array], options: RunOptions, alternative: bool = False) -> Run:
        def execute() -> Run:
            return self.runner.run(stage, inputs, options, alternative=alternative)

        return self._remembered(execute, stage, inputs, f"jit {alternative}", options)

    def interpret(
        self, stage: int, inputs: Sequence[Array], *, widen: bool = False, steps: int = DEFAULT_STEPS
    ) -> Run:
        def execute() -> Run:
            return self.runner.interpret(stage, inputs, widen=widen, steps=steps)

        if has_user_rules():
            return execute()
        return self._remembered(execute, stage, inputs, f"interpreter {widen} {steps}", self.runner.options)

    @cached_property
    def _stage_keys(self) -> list[str]:
        """How a stage is called depends on the stages before it, so each key includes the one before."""
        toolchains = (self.toolchain or default_toolchain(), default_toolchain())
        first = key_of(*(repr((each.info, each.spec)) for each in toolchains), self.runner.signature.entry)

        def extend(key: str, stage: Stage) -> str:
            return key_of(key, stage.ir.digest if stage.ir else "") if stage.changed else key

        return list(accumulate(self.runner.trace.stages, extend, initial=first))[1:]

    def _remembered(
        self, execute: Callable[[], Run], stage: int, inputs: Sequence[Array], how: str, options: RunOptions
    ) -> Run:
        ir = self.runner.trace.stages[stage].ir
        if (
            not self.enabled
            or not ir
            or any(word in ir.text for word in _UNSTEADY)
            or _RANDOM.search(ir.text)
        ):
            return execute()
        arrays = (part for array in inputs for part in (repr((array.shape, array.dtype)), array.tobytes()))
        untimed = replace(options, limits=Limits(0, options.limits.memory_mb))
        key = key_of(self._stage_keys[stage], how, repr(untimed), *arrays)
        if (known := self.cache.get(key)) is not None:
            return _decode(known)
        start = time.perf_counter()
        run = execute()
        seconds = time.perf_counter() - start
        steady = run.status == "ok" or (run.fault and run.fault.kind not in ("signal", "out-of-memory"))
        # Within the time limit, the interpreter gives up by its count of steps, which is the same each time.
        if (steady or run.executor == "interpreter") and _WORTH_SECONDS < seconds < options.limits.seconds:
            self.cache.put(key, _encode(run))
        return run


def _encode(run: Run) -> bytes:
    arrays = [*run.results, *run.buffers.values()]
    fields = asdict(replace(run, results=(), buffers={}))
    fields |= {"arrays": [(array.dtype.name, array.shape) for array in arrays], "buffers": list(run.buffers)}
    return b"".join([json.dumps(fields).encode(), b"\n", *(array.tobytes() for array in arrays)])


def _decode(data: bytes) -> Run:
    position = data.index(b"\n") + 1
    fields, arrays = json.loads(data[:position]), []
    for dtype, shape in fields.pop("arrays"):
        if dtype not in np.sctypeDict:
            import ml_dtypes  # noqa: F401 (gives NumPy the names of bf16 and f8)
        arrays.append(np.frombuffer(data, dtype, int(np.prod(shape)), position).reshape(shape).copy())
        position += arrays[-1].nbytes
    results = len(arrays) - len(fields["buffers"])
    fields |= {
        "results": tuple(arrays[:results]),
        "buffers": dict(zip(fields["buffers"], arrays[results:], strict=True)),
        "fault": fields["fault"] and Fault(**fields["fault"]),
        "leaks": tuple(Leak(**leak) for leak in fields["leaks"]),
        "ownership": tuple(owner and Ownership(**owner) for owner in fields["ownership"]),
    }
    return Run(**fields)
