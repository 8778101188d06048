"""Calls the compiler itself, on a stage in that stage's own terms."""

from contextlib import closing, contextmanager

from tests.support import trace
from workbench.execute.jit.compiler import Compiler, Unit
from workbench.execute.model import RunOptions
from workbench.execute.signature import check_inputs, find_signature
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import ToolchainSpec


def stages(module, pipeline=(), spec=None):
    traced = trace(module, pipeline, spec or ToolchainSpec())
    assert traced.failed is None, traced.failed.diagnostics
    return [stage.ir for stage in traced.stages]


@contextmanager
def compiled(ir, edit=lambda signature: signature, spec=None):
    signature = edit(find_signature(ir, "main"))
    with closing(Compiler(open_toolchain(spec or ToolchainSpec()), Monitor())) as compiler:

        def call(*inputs, options=None):
            options = options or RunOptions()
            unit = Unit.of(ir, ["main"], options)
            return compiler.run(unit, signature, check_inputs(signature, inputs), options)

        yield call
