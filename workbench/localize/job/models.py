"""A model of PyTorch or JAX. What the framework itself gives is the expectation."""

import os
from collections.abc import Mapping
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.frontends import pipelines
from workbench.frontends.export import PYTORCH, Example, Framework, export, framework_of
from workbench.localize.job.readers import Request, planned
from workbench.localize.model import Job
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Pass, Source
from workbench.toolchain.pipeline.expand import expand
from workbench.toolchain.pipeline.syntax import parse_pipeline, read_pipeline
from workbench.trace.inputs import ModuleInput

_OF_MODELS = ("keywords", "dynamic_shapes")


def read_model(request: Request) -> Job | None:
    options, checks = request.options, request.checks
    framework = framework_of(request.subject, [options.get("inputs"), options.get("keywords")])
    if not framework:
        for name in (name for name in _OF_MODELS if options.get(name) is not None):
            raise WorkbenchError(f"{name}= is for a model of PyTorch or JAX, and this is none. Leave it out.")
        return None
    read = () if request.pipeline is None else read_pipeline(request.pipeline)
    spec, passes, consumer = planned(read, request.spec, request.opts)
    if is_default := not (spec.opt or spec.bindings or spec.python or spec.setup):
        # Other bindings that are installed would be the default, and lack the frameworks' dialects.
        spec = replace(spec, bindings="torch_mlir")
    if passes:
        expand(open_toolchain(spec), passes)  # Refuse a misspelt pass before the slow part.
    exported = export(
        framework, request.subject, _example(request), checks.run.limits, as_text=not is_default
    )
    checks = replace(
        checks,
        entry=checks.entry or "main",
        inputs=exported.inputs,
        expect=exported.expected if checks.expect is None else checks.expect,
    )
    request = replace(request, spec=spec, checks=checks)
    notes: tuple[str, ...] = ()
    if request.pipeline is None:
        passes, notes = _default_passes(framework, exported.source, request)
    return request.job(ModuleInput(exported.source, passes, consumer, exported=True, notes=notes))


def _example(request: Request) -> Example:
    inputs, keywords = request.options.get("inputs"), request.options.get("keywords") or {}
    arguments = tuple(inputs) if isinstance(inputs, list | tuple) else () if inputs is None else (inputs,)
    if isinstance(inputs, Mapping):
        arguments, keywords = (), {**inputs, **keywords}
    elif arguments and all(isinstance(each, str | os.PathLike) for each in arguments):
        arguments = tuple(request.checks.inputs or ())
    return Example(arguments, keywords, request.options.get("dynamic_shapes"), request.input_names)


def _default_passes(
    framework: Framework, source: Source, request: Request
) -> tuple[tuple[Pass, ...], tuple[str, ...]]:
    """Down to LLVM, or else as far as the passes go, and then why."""
    tail = parse_pipeline(pipelines.TO_LLVM)
    if framework is PYTORCH:
        return (*parse_pipeline(pipelines.FROM_TORCH), *tail), ()
    head, toolchain = parse_pipeline(pipelines.FROM_STABLEHLO), open_toolchain(request.spec)
    lowered = toolchain.apply(source, expand(toolchain, head)[0], request.checks.run.limits, Monitor())
    ops = lowered.ir.tree.ops if lowered.status == "ok" and lowered.ir and lowered.ir.tree else ()
    left = sorted({op.name for op in ops if op.dialect == "stablehlo"} - {"stablehlo.return"})
    if not left:
        return (*head, *tail), ()
    return head, (f"StableHLO has no pass that lowers {', '.join(left)}, so the pipeline ends at linalg.",)
