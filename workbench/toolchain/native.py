"""The two steps of execution that need MLIR: lowering a module, and compiling the result."""

import glob
import os
import re
import shutil
from collections.abc import Sequence
from typing import Any

from workbench.ir.wide_floats import exact_floats
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.bindings.toolchain import BindingsToolchain
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.model import Limits, Pass
from workbench.toolchain.opt.toolchain import OptToolchain
from workbench.toolchain.pipeline.syntax import print_pipeline
from workbench.toolchain.process.session import Session, WorkerError
from workbench.toolchain.process.watch import ProcessDied, describe_exit, run_program
from workbench.toolchain.worker.jit.sizes import longest_wait

#: Versions disagree on how booleans are packed in hex.
_NO_HEX = "--mlir-print-elementsattrs-with-hex-if-larger=-1"
_OPT_FLAGS = (
    "--mlir-disable-threading",
    "--verify-each=false",
    "--mlir-print-debuginfo",
    "--mlir-print-local-scope",
    "--mlir-print-op-on-diagnostic=false",
    _NO_HEX,
)
_OPENMP_NAMES = ("libomp.so.5", "libomp.so", "libomp.dylib", "libiomp5.so")
_OPENMP_FOLDERS = ("/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/lib/llvm-*/lib", "/usr/local/lib")


class LoweringFailed(Exception):
    """Holds MLIR's errors, one a line, each after its location."""


def lower(toolchain: Toolchain, text: str, passes: Sequence[Pass], limits: Limits, monitor: Monitor) -> str:
    """The module after `passes`, in custom form with locations. Only the result has to be valid."""
    text, pipeline = exact_floats(text), print_pipeline(passes)
    try:
        if isinstance(toolchain, BindingsToolchain):
            with toolchain.session(limits, monitor) as session:
                lowered, output = session.call("jit.engine.lower", text=text, pipeline=pipeline)
                output = output if lowered else session.printed + output
        else:
            assert isinstance(toolchain, OptToolchain)
            argv = [
                toolchain.binary.argv[0],
                *toolchain.spec.opt_args,
                *_OPT_FLAGS,
                f"--pass-pipeline={pipeline}",
            ]
            done = run_program(argv, limits, monitor, text.encode())
            if done.code < 0:
                raise ProcessDied("crash", describe_exit(done.code), done.stderr)
            lowered, output = (
                not done.code,
                done.stderr if done.code else done.stdout.decode(errors="replace"),
            )
    except ProcessDied as death:
        raise LoweringFailed(f"error: {toolchain.info.name} {death.ending}") from None
    except WorkerError as error:
        raise LoweringFailed(f"error: the worker failed: {str(error).strip().splitlines()[-1]}") from None
    if not lowered:
        raise LoweringFailed(output)
    return exact_floats(output)


def through_llvm_ir(toolchain: Toolchain, text: str, limits: Limits, monitor: Monitor) -> str | None:
    """The module after a trip through LLVM IR, which leaves only plain ops of the LLVM dialect.

    None unless the toolchain is an opt binary with a working `mlir-translate` beside it.
    """
    binary = shutil.which(os.path.expanduser(toolchain.spec.opt or ""))
    translate = binary and shutil.which("mlir-translate", path=os.path.dirname(os.path.realpath(binary)))
    if not translate:
        return None
    try:
        exported = run_program([translate, "--mlir-to-llvmir"], limits, monitor, text.encode())
        # Older importers cannot read globals without names.
        named = re.sub(
            rb'"[^"]*"|@(\d+)', lambda m: b"@wb_unnamed_" + m[1] if m[1] else m[0], exported.stdout
        )
        done = run_program(
            [translate, "--import-llvm", "--mlir-print-local-scope", _NO_HEX], limits, monitor, named
        )
    except ProcessDied:
        return None
    return None if exported.code or done.code else done.stdout.decode(errors="replace")


def engine_for(toolchain: Toolchain) -> BindingsToolchain:
    """The bindings whose ExecutionEngine compiles what `toolchain` has lowered."""
    return (
        toolchain if isinstance(toolchain, BindingsToolchain) and toolchain.has_jit else default_toolchain()
    )


def openmp_library() -> str | None:
    """LLVM's OpenMP runtime, wherever it is installed."""
    listed = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    conda = [os.path.join(os.environ["CONDA_PREFIX"], "lib")] if "CONDA_PREFIX" in os.environ else []
    folders = [
        *map(glob.escape, filter(None, listed + conda)),
        *_OPENMP_FOLDERS,
        "/opt/homebrew/opt/libomp/lib",
    ]
    paths = (path for folder in folders for name in _OPENMP_NAMES for path in glob.glob(f"{folder}/{name}"))
    return next(paths, None)


class Engine:
    """A worker that holds one compiled module. Its methods raise ProcessDied if the worker dies."""

    def __init__(self, bindings: BindingsToolchain, limits: Limits, monitor: Monitor) -> None:
        self._session: Session = bindings.session(limits, monitor)

    def build(self, **module: Any) -> tuple[str, str]:
        """See `worker.jit.engine.build`."""
        problem, subject = self._session.call("jit.engine.build", **module)
        return problem, self._session.printed + subject if problem == "module" else subject

    def call(
        self, request: dict[str, Any], settings: dict[str, Any], seconds: float, keep: bool
    ) -> dict[str, Any]:
        """See `worker.jit.engine.call`. The worker itself keeps to the time limit, and so outlives it."""
        arguments = {"request": request, "settings": settings, "seconds_limit": seconds, "keep": keep}
        patience = longest_wait(seconds) + 60
        reply: dict[str, Any] = self._session.call("jit.engine.call", seconds=patience, **arguments)  # type: ignore[arg-type]
        return reply

    def close(self) -> None:
        self._session.close()
