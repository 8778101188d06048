"""Holds one module, and runs passes on it. Diagnostics go to the parent as events."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import labels, mlir_api, printing, python_pass, registry, wheel
from .serve import Refusal, emit

_MAX_DIAGNOSTICS = 500
_MAX_MESSAGE = 4000

_OP_LOCATION = re.compile(r' loc\((?:"[^"\n]*":\d+:\d+|unknown)\)$', re.M)
#: A named op of linalg whose maps follow from its kind. The verifier notes them in an attribute.
_NAMED_LINALG = re.compile(
    r'"linalg\.(?!(?:fill|copy|map|reduce|transpose|broadcast)")\w+"\((?!.*indexing_maps).*\(\{$', re.M
)

_module: Any = None
_handler: Any = None
_last_print: str | None = None
_reported = 0
_muted = False


def load(path: str, is_text: bool) -> bool:
    # MLIR maps a file of bytecode, and leaves the weights in it. Older bindings cannot. Nor does it map a
    # small file, or one of whole pages.
    size = os.path.getsize(path)
    is_mapped = hasattr(mlir_api.ir.Module, "parseFile") and size > 4 * mmap.PAGESIZE and size % mmap.PAGESIZE
    if not is_text and is_mapped:
        return parse(path, "parseFile")
    with open(path, "rb") as file:
        return parse(file.read() if is_text else _aligned(file.read()))


def _aligned(data: bytes) -> bytes:
    """MLIR refuses bytecode that lies less aligned than its constants. Python chooses the place, so try several."""
    copies = [data]
    while np.frombuffer(copies[-1], np.uint8).ctypes.data % 64 and len(copies) * len(data) < 1 << 24:
        copies += [bytes(len(copies) % 4 * 16 + 600), bytes(bytearray(data))]
    return copies[-1]


def parse(source: bytes | str, method: str = "parse") -> bool:
    """Parse and verify."""
    global _handler
    _handler = mlir_api.context.attach_diagnostic_handler(_report)

    def read() -> None:
        global _module
        _module = getattr(mlir_api.ir.Module, method)(source)

    return _succeeds(read)


def run(work: list[tuple[str, ...]], verify_each: bool, threads: bool) -> tuple[bool, float]:
    """Run ("pipeline", text, *its passes) and ("python", name, code, *anchor) items. Gives success and the time."""
    global _reported
    _reported = 0
    start = time.perf_counter()
    with _threaded() if threads else contextlib.nullcontext():
        return all(_run_item(item, verify_each) for item in work), time.perf_counter() - start


def dump(data: str | bytes, pipeline: str, verify_each: bool) -> None:
    """Write the module to stderr before and after each pass. Errors go there too, as an opt tool's do."""
    if not registry.has_all(pipeline):
        raise Refusal("The bindings lack a pass of this pipeline, so it cannot run in one go.")
    manager = mlir_api.PassManager.parse(pipeline)
    manager.enable_verifier(verify_each)
    try:
        manager.enable_ir_printing(print_before_all=True, print_after_all=True, print_module_scope=True)
    except TypeError:  # Older bindings have no choice.
        manager.enable_ir_printing()
    module = mlir_api.ir.Module.parse(data)
    with contextlib.suppress(mlir_api.ir.MLIRError):
        manager.run(module.operation)


@contextlib.contextmanager
def _threaded() -> Iterator[None]:
    """A thread that called our handler would wait for the GIL for ever. Errors come with the exception."""
    global _handler
    _handler.detach()
    mlir_api.emit_errors(False)
    mlir_api.context.enable_multithreading(True)
    try:
        yield
    finally:
        mlir_api.context.enable_multithreading(False)
        mlir_api.emit_errors(True)
        _handler = mlir_api.context.attach_diagnostic_handler(_report)


def inspect(last_stage: int | None, label_as: int | None, scratch: str) -> dict[str, Any] | None:
    """The module's prints. None if it is surely as it was at `last_stage`, and still has that stage's labels.

    It may relocate to the stage `label_as` on the way, which saves a print. "labelled" is empty if it did not.
    """
    global _last_print
    generic = printing.asm(_module.operation, generic=True, locations=True)
    bare = _bare(generic)
    if bare and bare == _last_print and last_stage is not None and labels.all_labelled(generic, last_stage):
        return None
    valid = _is_valid()
    if valid:
        emit(None)  # What goes wrong from here on is no pass's doing.
        if len(_NAMED_LINALG.findall(generic)) > generic.count("linalg.memoized_indexing_maps"):
            generic = printing.asm(_module.operation, generic=True, locations=True)
            bare = _bare(generic)
    _last_print = bare
    labelled = ""
    if label_as is not None and valid and bare:
        stage: dict[str, Any] = {"generic": labels.translate(generic), "constants": {}}
        labelled = relocate(label_as, scratch, valid, want_print=True)
        stage["text"] = printing.without_locations(labelled) or printing.asm(_module.operation)
    else:
        stage = printing.print_stage(_module.operation, generic, valid)
        stage["generic"] = labels.translate(stage["generic"])
    return {**stage, "valid": valid, "labelled": labelled}


def _bare(generic: str) -> str | None:
    """Without locations. None if constants are elided, since equal prints could then hide different data."""
    return None if "__elided__" in generic else _OP_LOCATION.sub("", generic)


def relocate(stage: int, scratch: str, valid: bool, want_print: bool) -> str:
    """Label the ops. Gives the text with each op's label, which tells the op's lines."""
    labels.relocate(_module.operation, stage, scratch)
    if not want_print:
        return ""
    return labels.translate(printing.asm(_module.operation, generic=not valid, locations=True))


def label_copy(scratch: str, valid: bool) -> str:
    """As `relocate`, but the module keeps its locations."""
    copy = _module.operation.clone(ip=False).operation
    labels.relocate(copy, 0, scratch)
    return labels.translate(printing.asm(copy, generic=not valid, locations=True))


def verify() -> None:
    _succeeds(_module.operation.verify)


def with_resources() -> str:
    """A print that has the data of the resources."""
    text: bytes = _module.operation.get_asm(binary=True, print_generic_op_form=True)
    return text.decode(errors="replace")


def _run_item(item: tuple[str, ...], verify_each: bool) -> bool:
    if item[0] == "pipeline" and item[2:] and not registry.has_all(item[1]):
        return all(
            _run_in_binary(each) if registry.binary_for(each) else _run_item(("pipeline", each), verify_each)
            for each in item[2:]
        )
    if item[0] == "pipeline":
        manager = mlir_api.PassManager.parse(item[1])
        manager.enable_verifier(verify_each)
        return _succeeds(lambda: manager.run(_module.operation))
    trace = python_pass.run(_module, item[1], item[2], item[3:])
    if trace:
        note = {"severity": "note", "message": trace, "location": "", "notes": []}
        emit(
            {"severity": "error", "message": trace.strip().splitlines()[-1], "location": "", "notes": [note]}
        )
    return not trace and (not verify_each or _succeeds(_module.operation.verify))


def _run_in_binary(pipeline: str) -> bool:
    text, error = wheel.run(pipeline, _module.operation)
    if text is None:
        emit({"severity": "error", "message": error, "location": "", "notes": []})
    return text is not None and parse(text)


def _is_valid() -> bool:
    """Verify in silence. The errors are more use once the ops have their new labels."""
    global _muted
    _muted = True
    try:
        return _succeeds(_module.operation.verify)
    finally:
        _muted = False


def _succeeds(action: Callable[[], object]) -> bool:
    try:
        action()
    except mlir_api.ir.MLIRError as error:
        for diagnostic in error.error_diagnostics:
            _report(diagnostic)
        return False
    return True


def _report(diagnostic: Any) -> bool:
    global _reported
    if not _muted:
        _reported += 1
        plain = _plain(diagnostic)
        # The error that ends a pass must get through a flood of remarks.
        if _reported <= _MAX_DIAGNOSTICS or (
            plain["severity"] == "error" and _reported <= 2 * _MAX_DIAGNOSTICS
        ):
            emit(plain)
        else:
            _reported -= 1
    return True


def _plain(diagnostic: Any) -> dict[str, Any]:
    try:
        message = labels.translate(diagnostic.message)
    except UnicodeDecodeError as error:
        message = bytes(error.object).decode(errors="replace")
    return {
        "severity": diagnostic.severity.name.lower(),
        "message": message if len(message) <= _MAX_MESSAGE else message[:_MAX_MESSAGE] + " ...",
        "location": labels.translate(str(diagnostic.location)),
        "notes": [_plain(note) for note in diagnostic.notes],
    }
