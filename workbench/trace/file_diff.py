"""Compares two files with the best reader that takes both: the toolchain, our generic parser, or tokens."""

import os
from dataclasses import replace
from pathlib import Path

from workbench import files
from workbench.errors import UnreadableModule
from workbench.ir.constants import Constants
from workbench.ir.locations import strip_locations
from workbench.ir.scan import ParseError
from workbench.ir.snapshot import Snapshot
from workbench.ir_diff import Diff, diff, text_diff
from workbench.ir_diff.generic import from_generic
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.inputs.embedded import take_module
from workbench.toolchain.inputs.source import MAX_MODULE_BYTES, to_source
from workbench.toolchain.model import Limits, Source, ToolchainSpec


def diff_files(
    before: Path, after: Path, spec: ToolchainSpec, *, plain: bool
) -> tuple[Diff, Snapshot, Snapshot]:
    """The diff, and the two texts that its rows count lines in."""
    sources = [_source(path) for path in (before, after)]
    if plain:
        left, right = (_as_text(source, spec) for source in sources)
        return text_diff(left, right), left, right
    try:
        left, right = (_read(source, spec) for source in sources)
        note = "Lines are numbered as the toolchain prints the modules."
    except UnreadableModule as error:
        note = str(error).partition("\n")[0]
        left, right = (_without_locations(_as_text(source, spec)) for source in sources)
        try:
            left, right = from_generic(left), from_generic(right)
            note = f"Both files were read as generic form, without MLIR, because of this: {note}"
        except ParseError:
            pass
    found = diff(left, right)
    return _with_pipelines(replace(found, notes=(note, *found.notes)), sources), left, right


def _with_pipelines(found: Diff, sources: list[Source]) -> Diff:
    """MLIR does not print a crash reproducer's pipeline back."""
    old, new = map(_reproducer_pipeline, sources)
    if old == new:
        return found
    return replace(
        found,
        summary=f"{'the same module' if found.same else found.summary}; another reproducer pipeline",
        notes=(*found.notes, f"Pipeline before: {old or 'none'}", f"Pipeline after:  {new or 'none'}"),
        other_pipeline=True,
    )


def _reproducer_pipeline(source: Source) -> str:
    reproducer = take_module(source, 0)[1]
    return reproducer.pipeline if reproducer else ""


def _source(path: Path) -> Source:
    """Git gives /dev/null for a file that is new or deleted."""
    data = b"" if str(path) in ("/dev/null", os.devnull) else files.read_bytes(path, MAX_MODULE_BYTES)
    if not data.strip():
        return Source("", str(path))
    try:
        return replace(to_source(data), name=str(path))
    except UnreadableModule:
        raise UnreadableModule(f"{path} is neither MLIR text nor MLIR bytecode. Check the path.") from None


def _read(source: Source, spec: ToolchainSpec) -> Snapshot:
    if not source.data:
        raise UnreadableModule(f"{source.name} is empty.")
    toolchain = open_toolchain(spec)
    outcome = toolchain.apply(source, (), Limits(), Monitor())
    if not outcome.ir or not outcome.ir.tree:
        problem = next((error.message for error in outcome.diagnostics), f"the reader {outcome.ending}")
        raise UnreadableModule(f"{toolchain.info} cannot read {source.name}: {problem}")
    return outcome.ir


def _as_text(source: Source, spec: ToolchainSpec) -> Snapshot:
    if isinstance(source.data, bytes):
        module = _read(source, spec)
        return Snapshot(module.text, module.constants)
    constants = Constants()
    return Snapshot(constants.extract(source.data), constants)


def _without_locations(module: Snapshot) -> Snapshot:
    lines = ("" if line.startswith("#") and "= loc(" in line else line for line in module.text.split("\n"))
    try:
        return Snapshot(strip_locations("\n".join(lines)), module.constants)
    except ParseError:
        return module
