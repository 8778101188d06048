"""A script: run_vmfb.py MODULE INPUTS OUTPUTS ENTRY RESULT_DTYPE... It answers as `execute.external` expects."""

import re
import sys
from pathlib import Path
from typing import Any, NoReturn

import iree.runtime as runtime
import numpy as np

_CANNOT_RUN, _FAULTED = 125, 124
_INPUT_TYPE = re.compile(r"%input\d+: (tensor<(?:[\d?]+x)*)?(\w+)")
#: iree-compile narrows these by default.
_NARROWED = {("float64", "f32"): np.float32, ("int64", "i32"): np.int32}


def _stop(status: int, error: object) -> NoReturn:
    print(" ".join(str(error).split()), file=sys.stderr)
    sys.exit(status)


def _as_declared(array: Any, declared: tuple[str, str]) -> Any:
    tensor, element = declared
    return array.astype(_NARROWED.get((array.dtype.name, element), array.dtype)) if tensor else array.item()


def _host(value: Any) -> Any:
    return value.to_host() if isinstance(value, runtime.DeviceArray) else np.asarray(value)


def main(module_path: str, inputs: str, outputs: str, entry: str, *dtypes: str) -> None:
    try:
        context = runtime.SystemContext(config=runtime.Config("local-sync"))
        module = runtime.VmModule.copy_buffer(context.instance, Path(module_path).read_bytes())
        context.add_vm_module(module)
        function = context.modules[module.name][entry]
    except Exception as error:  # Another version, a device that is not here, or parameters in other files.
        _stop(_CANNOT_RUN, error)
    with np.load(inputs) as archive:
        arrays = [archive[name] for name in archive.files]
    if any(array.dtype.kind == "V" for array in arrays):
        _stop(_CANNOT_RUN, "its Python bindings take no array of this type")
    declared = _INPUT_TYPE.findall(function.vm_function.reflection.get("iree.abi.declaration", ""))
    arguments = arrays if len(declared) != len(arrays) else list(map(_as_declared, arrays, declared))
    try:
        results = function(*arguments)
    except Exception as error:
        _stop(
            _FAULTED if re.search(r"OUT_OF_RANGE|FAILED_PRECONDITION|DATA_LOSS", str(error)) else _CANNOT_RUN,
            error,
        )
    values = results if isinstance(results, tuple) else () if results is None else (results,)
    np.savez(outputs, *(_host(value).astype(dtype) for value, dtype in zip(values, dtypes, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
