"""Runs a stage in another program, which gets files and answers with files."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.execute.executor import Call
from workbench.execute.model import Fault, Run, Unsupported
from workbench.execute.signature import Signature, check_inputs
from workbench.monitor import Monitor
from workbench.toolchain.process.watch import ProcessDied, describe_exit, run_program

#: The exit status with which a program says that it cannot run this stage, as for `git bisect run`.
CANNOT_RUN = 125
#: And that with which it says that the stage did something wrong, which its last line tells.
FAULTED = 124
_MAX_WORDS = 300


def run_outside(
    call: Call,
    name: str,
    title: str,
    module: bytes,
    command: Callable[[Path, Path, Path], Sequence[str]],
    monitor: Monitor,
) -> Run:
    """`command` gets the paths of the module, of the inputs and of the outputs, the last two as .npz files.

    The outputs are the results, and then what each argument that is a memref holds at the end.
    """
    if not call.options.trusted:
        raise Unsupported(
            f"{title} is another program, which a bundle may start only with --trust", obstacle="outside"
        )
    with scratch.folder() as folder:
        paths = folder / "module.mlir", folder / "inputs.npz", folder / "outputs.npz"
        paths[0].write_bytes(module)
        np.savez(paths[1], *call.arguments)
        try:
            done = run_program(command(*paths), call.options.limits, monitor)
        except ProcessDied as death:
            late = death.status == "hang"
            reason = f"{title} {death.ending}"
            return Run(
                name,
                "timeout" if late else "unsupported",
                reason=reason,
                obstacle="clock" if late else "memory",
            )
        words = "".join(done.stderr.strip().splitlines()[-1:])[:_MAX_WORDS]
        if done.code == CANNOT_RUN:
            raise Unsupported(f"{title} cannot run this stage{': ' * bool(words)}{words}", obstacle="outside")
        if done.code == FAULTED:
            return Run(name, "fault", fault=Fault("assertion", f"{title} stops with: {words}"))
        if done.code:
            raise Unsupported(
                f"{title} {describe_exit(done.code)}{': ' * bool(words)}{words}", obstacle="outside"
            )
        return _outputs(name, title, call.signature, paths[2])


def _outputs(name: str, title: str, signature: Signature, path: Path) -> Run:
    buffers = [at for at, port in enumerate(signature.inputs) if port.kind == "memref"]
    ports = (*signature.results, *(signature.inputs[at] for at in buffers))
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = check_inputs(Signature("outputs", ports, ()), [archive[each] for each in archive.files])
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile, WorkbenchError):
        wanted = ", ".join(port.type for port in ports)
        raise Unsupported(
            f"{title} did not write an .npz file of its outputs ({wanted})", obstacle="outside"
        ) from None
    count = len(signature.results)
    return Run(name, "ok", arrays[:count], dict(zip(buffers, arrays[count:], strict=True)))
