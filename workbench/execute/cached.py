"""Keeps the runs of stages on disk, so that a rerun executes only what has changed."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from workbench.cache import Cache, key_of
from workbench.execute.executor import Executor, Nudge
from workbench.execute.model import Fault, Leak, Ownership, Run, RunOptions
from workbench.execute.outputs import output_bytes
from workbench.execute.runner import Runner
from workbench.execute.script import ScriptRunner
from workbench.ir.attributes import Array
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.model import Limits
from workbench.trace.model import Stage

#: A quicker run is not worth a file.
_WORTH_SECONDS = 0.01
#: Larger outputs would push many others out.
_MOST_BYTES = 16 << 20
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

    @cached_property
    def _stage_keys(self) -> list[str]:
        """How a stage is called depends on the stages before it, so each key includes the one before."""
        toolchains = (self.toolchain or default_toolchain(), default_toolchain())
        first = key_of(*(repr((each.info, each.spec)) for each in toolchains), self.runner.signature.entry)

        def extend(key: str, stage: Stage) -> str:
            return key_of(key, stage.ir.digest if stage.ir else "") if stage.changed else key

        return list(accumulate(self.runner.trace.stages, extend, initial=first))[1:]

    def run(
        self,
        executor: Executor,
        stage: int,
        inputs: Sequence[Array],
        options: RunOptions,
        *,
        wide: bool = False,
        nudge: Nudge | None = None,
    ) -> Run:
        def execute() -> Run:
            return self.runner.execute(executor, stage, inputs, options, wide=wide, nudge=nudge)

        ir = self.runner.trace.stages[stage].ir
        if not (self.enabled and executor.abilities.repeatable and ir):
            return execute()
        if any(word in ir.text for word in _UNSTEADY) or _RANDOM.search(ir.text):
            return execute()
        arrays = (part for array in inputs for part in (repr((array.shape, array.dtype)), array.tobytes()))
        untimed = replace(options, limits=Limits(0, options.limits.memory_mb))
        how = repr((executor.name, executor.abilities, wide, nudge, untimed))
        key = key_of(self._stage_keys[stage], how, *arrays)
        if (known := self.cache.get(key)) is not None:
            return _decode(known)
        start = time.perf_counter()
        run = execute()
        if (
            _is_steady(run)
            and output_bytes(run) <= _MOST_BYTES
            and _WORTH_SECONDS < time.perf_counter() - start < options.limits.seconds
        ):
            self.cache.put(key, _encode(run))
        return run


def _is_steady(run: Run) -> bool:
    """Whether another machine, or this one at another time, would end the run in the same way."""
    if run.fault:
        return run.fault.kind not in ("signal", "out-of-memory")
    return run.status == "ok" or run.obstacle == "steps"


def _encode(run: Run) -> bytes:
    arrays = [*run.results, *run.buffers.values(), *run.state.values()]
    fields = asdict(replace(run, results=(), buffers={}, state={}))
    fields |= {"results": len(run.results), "buffers": list(run.buffers), "state": list(run.state)}
    fields["arrays"] = [(array.dtype.name, array.shape) for array in arrays]
    return b"".join([json.dumps(fields).encode(), b"\n", *(array.tobytes() for array in arrays)])


def _decode(data: bytes) -> Run:
    position = data.index(b"\n") + 1
    fields, arrays = json.loads(data[:position]), []
    for dtype, shape in fields.pop("arrays"):
        if dtype not in np.sctypeDict:
            import ml_dtypes  # noqa: F401 (gives NumPy the names of bf16 and f8)
        arrays.append(np.frombuffer(data, dtype, int(np.prod(shape)), position).reshape(shape).copy())
        position += arrays[-1].nbytes
    left = iter(arrays)
    fields |= {
        "results": tuple(next(left) for _ in range(fields["results"])),
        "buffers": {index: next(left) for index in fields["buffers"]},
        "state": {name: next(left) for name in fields["state"]},
        "fault": fields["fault"] and Fault(**fields["fault"]),
        "latent": fields["latent"] and Fault(**fields["latent"]),
        "leaks": tuple(Leak(**leak) for leak in fields["leaks"]),
        "ownership": tuple(owner and Ownership(**owner) for owner in fields["ownership"]),
    }
    return Run(**fields)
