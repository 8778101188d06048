"""Gives each opt tool of a command its toolchain, and tells its passes from its other flags."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace

from workbench.errors import InvalidPipeline, WorkbenchError
from workbench.localize.job.trust import objection
from workbench.toolchain.inputs.embedded import Reproducer
from workbench.toolchain.model import Pass, ToolchainSpec
from workbench.toolchain.opt.binary import Binary, find_binary
from workbench.toolchain.pipeline.commands import (
    DRIVER_FLAG,
    OPT_TOOL,
    PIPELINE_FLAGS,
    STEERING_FLAG,
    Flag,
    Invocation,
    Route,
)
from workbench.toolchain.pipeline.syntax import flag_passes, parse_printed

#: The only tool that the default toolchain may stand in for.
_UPSTREAM = "mlir-opt"
_PLAIN_VALUE = re.compile(r"true|false|-?\d+(?:\.\d+)?", re.I)


def plan_route(
    route: Route, base: ToolchainSpec, opts: Sequence[str], reproducer: Reproducer | None
) -> tuple[ToolchainSpec, tuple[Pass, ...]]:
    """`base` is what the user's options ask for, and `opts` are all their binaries."""
    stand_ins = _stand_ins(route, opts)
    specs: list[ToolchainSpec] = []
    passes: list[Pass] = []
    for call in route.opts:
        spec, own = _read_flags(call, route, _spec_for(call.tool, route, base, stand_ins), reproducer)
        passes += [replace(step, segment=len(specs)) for step in own]
        specs.append(spec)
    return replace(specs[0], later=tuple(specs[1:])), tuple(passes)


def installed(tool: str, route_is_typed: bool) -> str | None:
    """How to start a tool. A file can name one only if PATH finds that very program."""
    name, path = os.path.basename(tool), os.path.expanduser(tool)
    if name == tool:
        return tool if shutil.which(tool) else None
    if not shutil.which(path):
        return None
    if route_is_typed:
        return path
    return name if (found := shutil.which(name)) and os.path.samefile(found, path) else None


def _stand_ins(route: Route, opts: Sequence[str]) -> dict[str, str]:
    """By the name of a tool, the user's binary for it."""
    tools = list(dict.fromkeys(call.tool for call in route.opts))
    found: dict[str, str] = {}
    loose = []
    for opt in opts:
        name, has_name, path = opt.partition("=")
        if not has_name or os.path.exists(opt):
            name, has_name, path = os.path.basename(opt), "", opt
        meant = [tool for tool in tools if name in (tool, os.path.basename(tool)) and tool not in found]
        if has_name and not meant:
            raise WorkbenchError(f"--opt {opt} stands in for no tool. {_how_to_name(tools)}")
        found |= dict.fromkeys(meant, path)
        loose += [path] * (not meant)
    left = [tool for tool in tools if tool not in found]
    absent = [tool for tool in left if not installed(tool, route.is_typed)]
    for choice in (left, absent) if loose else ([],):
        if len(choice) == len(loose):
            return found | dict(zip(choice, loose, strict=True))
    raise WorkbenchError(f"It is not clear which tool --opt {loose[-1]} stands in for. {_how_to_name(tools)}")


def _how_to_name(tools: Sequence[str]) -> str:
    if not any(tools):
        return "The pipeline names none, so give one --opt."
    return (
        f"The command runs {' and '.join(tools)}. Give one --opt for a tool, as in --opt {tools[0]}=BINARY."
    )


def _spec_for(tool: str, route: Route, base: ToolchainSpec, stand_ins: dict[str, str]) -> ToolchainSpec:
    if tool in stand_ins:
        return replace(base, opt=stand_ins[tool])
    # The extra arguments belong to the user's own binaries, if they gave any.
    spec = replace(base, opt=None, opt_args=() if stand_ins else base.opt_args)
    is_only = all(call.tool == tool for call in route.opts)
    if not tool or (is_only and base.bindings):
        return spec
    if OPT_TOOL.fullmatch(tool) and (program := installed(tool, route.is_typed)):
        return replace(spec, opt=program)
    if tool == _UPSTREAM:
        return replace(spec, stands_in=True)
    if not OPT_TOOL.fullmatch(tool):
        why = "is not known to be an opt tool"
    elif shutil.which(os.path.expanduser(tool)):
        why = "is not on PATH. A file cannot choose another program to run"
    else:
        why = "is not installed here"
    flag = "--opt BINARY" if is_only else f"--opt {shlex.quote(tool + '=BINARY')}"
    raise WorkbenchError(f"The command runs {tool}, which {why}. Give the binary for it with {flag}.")


def _read_flags(
    call: Invocation, route: Route, spec: ToolchainSpec, reproducer: Reproducer | None
) -> tuple[ToolchainSpec, list[Pass]]:
    binary = find_binary(spec.opt, spec.opt_args) if spec.opt else None
    _refuse_hidden_flags(call, route, binary)
    flags = list(call.flags(binary.valued if binary else ()))
    steering = [flag for flag in flags if _steers(flag, binary)]
    spec = replace(spec, opt_args=(*spec.opt_args, *_forwarded(steering, route, spec, binary)))
    binary = find_binary(spec.opt, spec.opt_args) if spec.opt else None  # A plugin brings more passes.
    passes: list[Pass] = []
    for flag in flags:
        if _is_pass(flag, binary):
            passes += flag_passes(flag, route.folder)
        elif flag.name == "run-reproducer" and flag.is_on:
            if not reproducer:
                raise InvalidPipeline(
                    "The command has --run-reproducer, but the module holds no `mlir_reproducer` resource. "
                    "Give the file that --mlir-pass-pipeline-crash-reproducer wrote."
                )
            spec = reproducer.applied_to(spec)
            passes += parse_printed(reproducer.pipeline)
        else:
            spec = _with_setting(spec, flag)
    return spec, passes


def _refuse_hidden_flags(call: Invocation, route: Route, binary: Binary | None) -> None:
    """A variable that nothing here has set can stand for the input, but a second one may hold passes."""
    operands = call.operands(binary.valued if binary else ())
    is_fed = bool(route.line) or call is not route.opts[0]
    unknown = [
        word for word in operands if word[:1] in ("$", "%", "`") and "/" not in word and "." not in word
    ]
    hidden = [word for word in operands if word.startswith("@")] + unknown * (is_fed or len(operands) > 1)
    if hidden:
        raise InvalidPipeline(
            f"The command has {hidden[-1]}, which may stand for passes. Write them out, and give that as --pipeline."
        )


def _is_pass(flag: Flag, binary: Binary | None) -> bool:
    """A name that nobody knows counts as a pass, so that it is refused as one."""
    if flag.name in PIPELINE_FLAGS or (binary and flag.name in binary.passes):
        return True
    return not DRIVER_FLAG.fullmatch(flag.name) and not (binary and flag.name in binary.flags)


def _steers(flag: Flag, binary: Binary | None) -> bool:
    """Whether it is a flag of the driver that may change what the passes do."""
    is_downstream = not DRIVER_FLAG.fullmatch(flag.name)
    return not _is_pass(flag, binary) and (is_downstream or bool(STEERING_FLAG.fullmatch(flag.name)))


def _forwarded(flags: Sequence[Flag], route: Route, spec: ToolchainSpec, binary: Binary | None) -> list[str]:
    """Those that each run of the binary gets. The user's own --opt-arg replaces a flag of that name."""
    given = {flag.name for flag in Invocation("", spec.opt_args).flags()}
    flags = [flag for flag in flags if flag.name not in given]
    if flags and not binary:
        raise WorkbenchError(f"Bindings cannot take the command's flag {flags[0]}. Give a binary with --opt.")
    if (
        binary
        and not route.is_typed
        and (risky := [flag for flag in flags if not _is_harmless(flag, binary)])
    ):
        options = " ".join(shlex.quote(f"--opt-arg={flag}") for flag in risky)
        raise WorkbenchError(
            f"The command's flag --{risky[0].name} can name a file or a program, and a file is not trusted with "
            f"that. If you trust this one, add {options}."
        )
    return list(map(str, flags))


def _is_harmless(flag: Flag, binary: Binary) -> bool:
    if flag.value is None or flag.value in binary.valued.get(flag.name, ()):
        return True
    return bool(_PLAIN_VALUE.fullmatch(flag.value)) and not objection(f"{flag.name}={flag.value}")


def _with_setting(spec: ToolchainSpec, flag: Flag) -> ToolchainSpec:
    match flag.name:
        case "allow-unregistered-dialect":
            return replace(spec, allow_unregistered=flag.is_on)
        case "verify-each":
            return replace(spec, verify_each=flag.is_on)
        case "mlir-disable-threading":
            return replace(spec, threads=not flag.is_on)
        case "mlir-print-op-generic" | "emit-bytecode":
            return replace(spec, prints_generic=flag.is_on)
    return spec
