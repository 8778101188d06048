"""Runs the module that iree-compile wrote in IREE's own runtime, in another process."""

import importlib.util
import sys
from pathlib import Path

from workbench.extend import (
    Abilities,
    Call,
    CannotRun,
    Run,
    Setting,
    compiled_file,
    register_executor,
    register_format,
    run_outside,
)

_FORMAT = "vmfb"
_SCRIPT = str(Path(__file__).with_name("run_vmfb.py"))
#: The module is a FlatBuffer with this identifier, after the header of a zip archive or of its size.
_IDENTIFIER, _HEADER_BYTES = b"IREE", 256

register_format(_FORMAT, lambda file: _IDENTIFIER in file[:_HEADER_BYTES] and b"\0" in file[:_HEADER_BYTES])


class Runtime:
    name, title = "iree-runtime", "IREE's runtime"
    # No pass stands between the compiled module and its result.
    abilities = Abilities(independent=True)

    def __init__(self, setting: Setting) -> None:
        self._monitor = setting.monitor

    def run(self, call: Call) -> Run:
        file = compiled_file(call.ir, _FORMAT)
        if file is None:
            raise CannotRun("it runs only the compiled module", obstacle="lowered")
        if not importlib.util.find_spec("iree") or not importlib.util.find_spec("iree.runtime"):
            raise CannotRun(
                "IREE's runtime is not installed: pip install 'mlir-workbench[iree]'", obstacle="outside"
            )
        types = [port.dtype.name for port in call.signature.results]

        def command(*paths: Path) -> list[str]:
            return [sys.executable, "-P", _SCRIPT, *map(str, paths), call.signature.entry, *types]

        return run_outside(call, self.name, self.title, file, command, self._monitor)

    def close(self) -> None:
        pass


@register_executor
def _for_a_compiled_module(setting: Setting) -> Runtime | None:
    last = setting.modules[-1]
    return Runtime(setting) if last and compiled_file(last, _FORMAT) is not None else None
