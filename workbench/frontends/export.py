"""Has a worker export a model, since a framework may crash, and its importer is MLIR."""

import os
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.ir.attributes import Array
from workbench.monitor import Monitor
from workbench.toolchain.model import Limits, Source
from workbench.toolchain.process.launch import Host
from workbench.toolchain.process.resident import Raised, call_in
from workbench.toolchain.process.session import Session
from workbench.toolchain.process.watch import ProcessDied

#: An export is not the work of a pass, so a short time limit does not apply to it.
_LEAST_SECONDS = 600


@dataclass(frozen=True)
class Framework:
    title: str
    #: The package to import, which is also the name of our extra.
    package: str
    #: The module whose `export` a worker calls.
    exporter: str


PYTORCH = Framework("PyTorch", "torch", "workbench.frontends.from_torch")
JAX = Framework("JAX", "jax", "workbench.frontends.from_jax")


@dataclass(frozen=True)
class Example:
    """A call of the model, in the framework's own values."""

    arguments: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] | None = None
    #: Which sizes to leave open, as the framework's own export takes it.
    dynamic_shapes: Any = None
    #: The names that the arguments had in a file.
    names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Exported:
    source: Source
    #: One for each argument and result of the module's `@main`.
    inputs: tuple[Array, ...]
    expected: tuple[Array, ...]


def framework_of(subject: object, inputs: object) -> Framework | None:
    """It imports neither: whoever has such an object has done so."""
    if isinstance(subject, str | os.PathLike):
        return PYTORCH if is_saved_program(subject) else None
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and isinstance(subject, torch.nn.Module | torch.export.ExportedProgram):
        return PYTORCH
    if not callable(subject):
        return None
    if jax and (hasattr(subject, "lower") or any(isinstance(x, jax.Array) for x in jax.tree.leaves(inputs))):
        return JAX
    leaves = torch.utils._pytree.tree_leaves(inputs) if torch else ()
    if torch and (not jax or any(map(torch.is_tensor, leaves))):
        return PYTORCH
    return JAX if jax else None  # Its functions take NumPy's arrays as they are.


def is_saved_program(path: str | os.PathLike[str]) -> bool:
    """Whether `torch.export.save` wrote it, or its name says so."""
    if not os.path.isfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, OSError):
        names = set()
    return Path(path).suffix == ".pt2" or bool(names & {"archive_format", "serialized_exported_program.json"})


def export(
    framework: Framework, subject: object, example: Example, limits: Limits, *, as_text: bool
) -> Exported:
    """Without `as_text` the module may be bytecode, which only the default toolchain is sure to read."""
    from workbench.frontends.parcel import pack

    if isinstance(subject, str | os.PathLike):
        name, subject = scratch.shown_name(Path(subject)), Path(subject).absolute()
    else:
        name = getattr(subject, "__name__", type(subject).__name__)
    if not find_spec(framework.package):
        raise WorkbenchError(
            f"{name} needs {framework.title}: pip install 'mlir-workbench[{framework.package}]'"
        )
    patient = Limits(max(limits.seconds, _LEAST_SECONDS), limits.memory_mb)
    with scratch.folder() as folder:
        pack(folder, subject, example, name)
        order = {
            "folder": folder,
            "exporter": framework.exporter,
            "search": [*map(os.path.abspath, sys.path)],
            "as_text": as_text,
        }
        try:
            with Session(Host(), patient, Monitor()) as session:
                reply = call_in(session, "workbench.frontends.parcel", "deliver", order)
        except Raised as error:
            raise WorkbenchError(f"{name} cannot be exported from {framework.title}: {error}") from None
        except ProcessDied as death:
            raise WorkbenchError(
                f"{framework.title} {death.ending} while it exported or ran {name}.\n{death.output}".strip()
            ) from None
        if "refusal" in reply:
            raise WorkbenchError(f"{name} {reply['refusal']}")
        data = (folder / "module").read_bytes()
    source = Source(data.decode() if reply["is_text"] else data, name)
    return Exported(source, tuple(reply["inputs"]), tuple(reply["expected"]))
