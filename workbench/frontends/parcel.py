"""Carries a model to a worker, with the classes and functions that the worker could not import."""

import copyreg
import importlib
import marshal
import os
import pickle
import sys
import sysconfig
import traceback
from contextlib import ExitStack
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import psutil

from workbench.errors import WorkbenchError
from workbench.frontends.export import Example

#: They decide what a JAX function computes.
_JAX_OPTIONS = (
    "jax_enable_x64",
    "jax_default_matmul_precision",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
)
_MAX_CAUSE = 1500


class Refused(Exception):
    """The message is the rest of a sentence about the model, and the next step."""


def cause(error: Exception) -> str:
    """An exception in a few lines, with the last line of the user's own code that it came through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)]
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    words = str(error).strip().partition("\n\n")[0][:_MAX_CAUSE]
    return f"{type(error).__name__}{place}: {words}"


def pack(folder: Path, model: object, example: Example, name: str) -> None:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    settings = {
        "jax": {option: getattr(jax.config, option) for option in _JAX_OPTIONS} if jax else {},
        # A jitted function forgets this when it is pickled.
        "unjitted": getattr(model, "__wrapped__", None)
        if jax and isinstance(model, jax.stages.Wrapped)
        else None,
        "torch": str(torch.get_default_dtype()).removeprefix("torch.") if torch else "float32",
    }
    try:
        if torch and isinstance(model, torch.export.ExportedProgram):
            torch.export.save(model, model := folder / "program.pt2")
        with ExitStack() as undo, (folder / "parcel").open("wb") as file:
            for module in {module for module in list(sys.modules.values()) if _is_out_of_reach(module)}:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
            _Pickler(file).dump((model, example, settings))
    except Exception as error:
        raise WorkbenchError(
            f"{name} is exported in another process, and cannot be sent there: {cause(error)}\n"
            "Remove what cannot be pickled, or export it yourself and pass the result."
        ) from None


def deliver(folder: Path, exporter: str, search: list[str], as_text: bool) -> dict[str, Any]:
    """Runs in the worker, and writes the file "module"."""
    sys.path[:] = search
    os.environ["JAX_PLATFORMS"] = "cpu"
    export = importlib.import_module(exporter).export
    # JAX would cut the 64-bit arrays in the parcel short.
    if jax := sys.modules.get("jax"):
        jax.config.update("jax_enable_x64", True)
    with (folder / "parcel").open("rb") as file:
        model, example, settings = pickle.load(file)
    try:
        data, inputs, expected = export(model, example, settings, as_text)
    except Refused as refusal:
        return {"refusal": str(refusal)}
    (folder / "module").write_bytes(data.encode() if isinstance(data, str) else data)
    return {"is_text": isinstance(data, str), "inputs": inputs, "expected": expected}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if isinstance(value, CodeType):  # cloudpickle would leave out the name of its file.
            return marshal.loads, (marshal.dumps(value),)
        if torch and isinstance(value, torch.Tensor) and (not value.is_cpu or not value.is_leaf):
            plain = value.detach().cpu()
            moved = torch.nn.Parameter(plain, False) if isinstance(value, torch.nn.Parameter) else plain
            return moved.__reduce_ex__(self.proto)
        if torch and isinstance(value, torch.nn.Module) and torch.nn.utils.parametrize.is_parametrized(value):
            return copyreg.__newobj__, (type(value),), vars(value)  # type: ignore[attr-defined]
        return super().reducer_override(value)


def _is_users(file: str) -> bool:
    ours = os.path.dirname(os.path.dirname(__file__)) + os.sep
    libraries = "site-packages" in file or "dist-packages" in file
    return not libraries and not file.startswith(("<", ours, sysconfig.get_path("stdlib")))


def _is_out_of_reach(module: object) -> bool:
    """Whether importing it would not give the code that this process has."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    if not isinstance(module, ModuleType) or not file or not file.endswith(".py") or not _is_users(file):
        return False
    if sys.modules.get(module.__name__) is not module:
        return False
    top = module.__name__.partition(".")[0]
    edited = not os.path.exists(file) or os.path.getmtime(file) > psutil.Process().create_time()
    return edited or not any(finder.find_spec(top, None) for finder in sys.meta_path)
