"""What tests share: the models and cases of data/, real toolchains, and short ways to a trace."""

import json
import os
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Limits, ToolchainSpec
from workbench.toolchain.pipeline.syntax import parse_pipeline
from workbench.trace.stepping import trace_pipeline

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests/data"
MODELS = ("mlp", "attention", "smallcnn")


def data_file(name):
    return DATA / name


def known_cases():
    return json.loads(data_file("cases/cases.json").read_text())


def arrays(path):
    with np.load(path) as archive:
        return tuple(archive[name] for name in archive.files)


def missing(what):
    """Skip for want of a program, but fail in CI, which installs them all."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed; `make tools` installs it")


def program(name):
    """The path of a program on PATH, or of one of IREE's."""
    return shutil.which(name) or shutil.which(name, path=ROOT / ".tools/iree/bin") or missing(name)


def runner_libraries():
    """The flag that gives mlir-runner-22 its runtime."""
    folder = Path(program("mlir-runner-22")).resolve().parent.parent / "lib"
    names = ("mlir_runner_utils", "mlir_c_runner_utils")
    found = [next(folder.glob(f"lib{name}.so*"), None) or missing(name) for name in names]
    return f"-shared-libs={','.join(map(str, found))}"


def library(name):
    """Skips without an optional Python package. It is not imported."""
    return find_spec(name) or missing(name)


def opt(name):
    return ToolchainSpec(opt=program(name))


def conda_bindings():
    python = ROOT / ".tools/mlir19/bin/python"
    return (
        ToolchainSpec(bindings="mlir", python=str(python))
        if python.exists()
        else missing("mlir-python-bindings")
    )


def trace(module, pipeline=(), spec=None, limits=None):
    toolchain = open_toolchain(spec or ToolchainSpec())
    return trace_pipeline(
        toolchain, to_source(module), parse_pipeline(pipeline), limits or Limits(), Monitor()
    )


def snapshot(module, spec=None):
    """The module as stage 0 of a trace."""
    toolchain = open_toolchain(spec or ToolchainSpec())
    outcome = toolchain.apply(to_source(module), (), Limits(), Monitor())
    assert outcome.status == "ok", outcome.diagnostics
    return outcome.ir


@cache
def model_trace(name):
    """One of MODELS through cpu.pipeline."""
    return trace(data_file(f"models/{name}.mlir"), data_file("models/cpu.pipeline"))
