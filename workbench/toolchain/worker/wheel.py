"""What torch-mlir's wheel has beyond what its bindings start with: more dialects, and an opt binary."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
from typing import Any

_PIPELINE_DUMP = re.compile(r"^Pass Manager with \d+ passes:\n((?s:.*)\))$", re.M)


def load_dialects(context: Any) -> None:
    from torch_mlir import ir, passmanager
    from torch_mlir._mlir_libs import _torchMlir

    _torchMlir.register_dialect(context)
    from torch_mlir._mlir_libs import _stablehlo

    _stablehlo.register_dialect(context)
    _stablehlo.register_stablehlo_passes()
    # The other dialects have no handle, but a pass loads those that it depends on.
    passes = "func.func(convert-torch-to-tmtensor,convert-torch-to-stablehlo),stablehlo-legalize-to-vhlo"
    empty = ir.Module.parse("", context)
    passmanager.PassManager.parse(f"builtin.module({passes})", context).run(empty.operation)


def binary() -> str | None:
    """None in a worker of other bindings."""
    libraries = sys.modules.get("torch_mlir._mlir_libs")
    path = libraries and os.path.join(libraries.__path__[0], "torch-mlir-opt")
    return path if path and os.access(path, os.X_OK) else None


def spell_out(pipeline: str) -> tuple[bool, str]:
    """As `registry.spell_out`."""
    done = _run(b"", f"--pass-pipeline={pipeline}", "--dump-pass-pipeline")
    said = done.stderr.decode(errors="replace")
    dump = _PIPELINE_DUMP.search(said)
    return (True, dump[1]) if dump else (False, said.replace("<unknown>:0: error: ", ""))


def run(pipeline: str, module: Any) -> tuple[bytes | None, str]:
    """The text of `module` after the pipeline, or None and the error. A crash ends this process too."""
    text = module.get_asm(binary=True, print_generic_op_form=True, enable_debug_info=True)
    flags = "--allow-unregistered-dialect", "--mlir-print-op-generic", "--mlir-print-debuginfo"
    done = _run(text, f"--pass-pipeline={pipeline}", *flags)
    said = done.stderr.decode(errors="replace")
    print(said, end="", file=sys.stderr, flush=True)
    if done.returncode < 0:
        if -done.returncode != signal.SIGKILL:
            signal.signal(-done.returncode, signal.SIG_DFL)
        signal.raise_signal(-done.returncode)
    return None if done.returncode else done.stdout, said.partition("error: ")[2].partition("\n")[0]


def _run(text: bytes, *flags: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [str(binary()), "--mlir-disable-threading", *flags], input=text, capture_output=True
    )
