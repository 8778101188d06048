"""Tries what a command does with its module after the last pass: a command that fails there is not "ok"."""

import ctypes
import os
import re
import shutil
from dataclasses import dataclass

from workbench.ir.snapshot import Snapshot
from workbench.localize.job.tools import installed
from workbench.localize.notes.leftovers import is_translatable
from workbench.monitor import Monitor
from workbench.toolchain.bindings.live_module import OWN_WORK_SECONDS
from workbench.toolchain.model import Consumer, Limits, ToolchainSpec
from workbench.toolchain.pipeline.commands import DRIVER_FLAG, RUNNER, TRANSLATOR, Route
from workbench.toolchain.printed import read_diagnostics
from workbench.toolchain.process.watch import ProcessDied, describe_exit, run_program

_TO_LLVM = "--mlir-to-llvmir"
_DECLARATION = re.compile(r"^ *llvm\.func (?:\w+ )*@([\w$.]+)\(.*(?<!\{)$", re.M)


@dataclass(frozen=True)
class Attempt:
    #: Why the consumer refuses the module, as a clause. Empty if it was not seen to.
    failure: str = ""
    was_tried: bool = True


def plan_consumer(route: Route, spec: ToolchainSpec) -> Consumer | None:
    """A runner is never started: its translation is tried, and the stages run as they always do."""
    if not (call := route.consumer):
        return None
    name, last = os.path.basename(call.tool), (spec, *spec.later)[-1].opt
    if runner := RUNNER.fullmatch(call.tool):
        flags = {flag.name: flag.value for flag in call.flags({"e", "shared-libs"})}
        sibling = f"{runner['folder'] or ''}mlir-translate{runner['version'] or ''}"
        program = installed(sibling, route.is_typed) or _beside(last, "mlir-translate")
        argv = (program, _TO_LLVM) if program else ()
        return Consumer(name, argv, True, flags.get("e") or "main", "shared-libs" in flags)
    if not TRANSLATOR.fullmatch(call.tool):
        return Consumer(name)
    kept = [
        str(flag)
        for flag in call.flags()
        if (flag.name.startswith("mlir-to-") or not DRIVER_FLAG.fullmatch(flag.name))
        and (route.is_typed or flag.value is None)
    ]
    program = installed(call.tool, route.is_typed) or _beside(last, name)
    return Consumer(name, (program, *kept) if program else (), _TO_LLVM in kept)


def _beside(opt: str | None, name: str) -> str | None:
    binary = opt and shutil.which(os.path.expanduser(opt))
    return shutil.which(name, path=os.path.dirname(os.path.realpath(binary))) if binary else None


def try_consumer(consumer: Consumer, ir: Snapshot, limits: Limits, monitor: Monitor) -> Attempt:
    if consumer.argv:
        failure = _run(consumer.argv, ir, limits, monitor)
    elif consumer.needs_llvm and not is_translatable(ir.text):
        failure = "the module is not all in the LLVM dialect"
    else:
        failure = ""
    failure = failure or (_unlinked(consumer, ir.text) if consumer.entry else "")
    return Attempt(failure, bool(failure or consumer.argv))


def _run(argv: tuple[str, ...], ir: Snapshot, limits: Limits, monitor: Monitor) -> str:
    try:
        done = run_program(argv, Limits(OWN_WORK_SECONDS, limits.memory_mb), monitor, ir.source().encode())
    except ProcessDied as death:
        return f"it {death.ending}"
    if not done.code:
        return ""
    errors = [each.message for each in read_diagnostics(done.stderr)[0] if each.severity == "error"]
    return errors[0].partition("\n")[0].rstrip(". ") if errors else f"it {describe_exit(done.code)}"


def _unlinked(runner: Consumer, text: str) -> str:
    """What a runner refuses after the translation."""
    if not re.search(rf'llvm\.func (?:\w+ )*@"?{re.escape(runner.entry or "")}"?\(.*\{{$', text, re.M):
        return f"there is no function @{runner.entry} to call; name another with -e"
    called = [name for name in _DECLARATION.findall(text) if f"llvm.call @{name}(" in text]
    absent = [
        name for name in called if not name.startswith("llvm.") and not hasattr(ctypes.CDLL(None), name)
    ]
    if absent and not runner.has_libraries:
        return f"nothing defines @{absent[0]}; give its library with --shared-libs"
    return ""
