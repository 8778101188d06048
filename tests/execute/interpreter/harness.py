"""Short ways to run a module in the interpreter and in the JIT."""

import zlib
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from tests.support import snapshot, trace
from workbench.execute.interpreter import Listener, interpret
from workbench.execute.model import RunOptions
from workbench.execute.runner import Runner
from workbench.ir.types import dtype_of, element_type, shaped
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import ToolchainSpec

PROGRAMS = Path(__file__).parent / "programs"
read = cache(snapshot)


def run(module, *arguments, entry="main", spec=None, **keywords):
    return interpret(read(module, spec), entry, [np.asarray(each) for each in arguments], **keywords)


def public_functions(ir):
    return [op for op in ir.tree.ops if op.name == "func.func" and "sym_visibility" not in op.attributes]


def small_inputs(function):
    """Seeded integers from -4 to 4, whose float sums are exact. A dynamic size is 5, and an index 3."""
    random = np.random.default_rng(zlib.crc32(function.symbol.encode()))
    inputs = []
    for argument in function.regions[0].blocks[0].arguments:
        parts, dtype = shaped(argument.type), dtype_of(element_type(argument.type))
        shape = [5 if size is None else size for size in parts.shape] if parts else ()
        values = random.integers(0, 2, shape) if dtype.kind == "b" else random.integers(-4, 5, shape)
        inputs.append(np.array(3 if argument.type == "index" else values).astype(dtype))
    return inputs


def outputs(run):
    assert run.status == "ok", (run.reason, run.fault)
    return [each.tolist() for each in (*run.results, *run.buffers.values())], run.printed


@contextmanager
def jit(module, entries, spec=None):
    """Gives the module's snapshot, and a process in which to call the entries."""
    traced, toolchain = trace(module, spec=spec), open_toolchain(spec or ToolchainSpec())
    ir = traced.stages[0].ir
    assert traced.stages[0].status == "ok", traced.stages[0].diagnostics
    names = entries or [function.symbol for function in public_functions(ir)]
    with (
        Runner(traced, toolchain, names[0], RunOptions(), Monitor()) as runner,
        runner.process(0, names) as process,
    ):
        yield ir, process


class Results(Listener):
    """Keeps the results, and which of their elements are undefined."""

    def wants(self, op):
        return False

    def finished(self, results, buffers):
        self.arrays = [seen.array() for seen in results]
        self.undefined = [seen.undefined() for seen in results]
