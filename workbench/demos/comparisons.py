"""The demos that compare variants. Nothing is planted in them."""

import numpy as np

from workbench.demos import FOLDER
from workbench.ir.attributes import Array
from workbench.localize.job.jobs import Options
from workbench.toolchain.model import Source
from workbench.toolchain.native import openmp_library
from workbench.toolchain.warm import DEFAULT_PACKAGE
from workbench.variants.run import Plan, make_plan


def _source(name: str) -> Source:
    return Source((FOLDER / name).read_text(encoding="utf-8"), name)


def mlp_in_numpy(x: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Array:
    result: Array = np.maximum(x @ w1 + b1, 0) @ w2 + b2
    return result


def _mlp() -> Plan:
    names = ["plain", "tiled", *["openmp"] * bool(openmp_library())]
    variants = {"numpy": mlp_in_numpy} | {name: FOLDER / f"mlp-{name}.pipeline" for name in names}
    return make_plan(_source("mlp.mlir"), variants, {"bindings": DEFAULT_PACKAGE})


def _convolution() -> Plan:
    variants = {
        form: {"module": _source(f"conv-{form}.mlir"), "pipeline": FOLDER / "conv.pipeline"}
        for form in ("out-parameter", "returned", "loops")
    }
    options: Options = {
        "bindings": DEFAULT_PACKAGE,
        "inputs": [np.full((1, 4, 5, 2), 2, np.float32), np.full((1, 1, 2, 7), 3, np.float32)],
        "expect": [np.full((1, 4, 5, 7), 12, np.float32)],
    }
    return make_plan(None, variants, options)


def demo_plan(name: str) -> Plan:
    return {"compare": _mlp, "ownership": _convolution}[name]()
