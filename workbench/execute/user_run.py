"""The user's own executor: a command, or a Python function, that runs a stage in their runtime."""

import pickle
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.execute.executor import Abilities, Call, Setting, register_executor
from workbench.execute.external import CANNOT_RUN, run_outside
from workbench.execute.model import Run

NAME = "run"
PLACES = re.compile(r"\{(module|inputs|outputs|entry)\}")


class UserRun:
    name, title = NAME, "your --run"
    # Nobody knows whether it goes through the passes that are being judged.
    abilities = Abilities()

    def __init__(self, setting: Setting) -> None:
        self._monitor = setting.monitor

    def run(self, call: Call) -> Run:
        options = call.options

        def command(module: Path, inputs: Path, outputs: Path) -> Sequence[str]:
            if options.run_function:
                packed = module.with_name("function.pickle")
                packed.write_bytes(pickle.dumps((sys.path, pickled(options.run_function))))
                return [sys.executable, "-m", __name__, *map(str, (packed, module, inputs, outputs))]
            values = {"module": module, "inputs": inputs, "outputs": outputs, "entry": call.signature.entry}
            return [PLACES.sub(lambda place: str(values[place[1]]), word) for word in options.run_command]

        return run_outside(call, self.name, self.title, call.ir.source().encode(), command, self._monitor)

    def close(self) -> None:
        pass


@register_executor
def _if_given(setting: Setting) -> UserRun | None:
    return UserRun(setting) if setting.options.run_command or setting.options.run_function else None


def pickled(function: Callable[..., Any]) -> bytes:
    """It runs in a process of its own, so that it has the usual limits and cannot end the kernel."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        raise WorkbenchError(
            f"The function for run= cannot be sent to another process: {error}. Have it open what it needs itself."
        ) from None


def _serve(packed: str, *paths: str) -> None:
    sys.path[:], function = pickle.loads(Path(packed).read_bytes())
    try:
        pickle.loads(function)(*map(Path, paths))
    except NotImplementedError as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(CANNOT_RUN)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
