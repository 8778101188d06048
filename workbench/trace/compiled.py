"""Makes the file that a compiler wrote into a last stage, where a pack has a runtime for it."""

from collections.abc import Callable
from dataclasses import replace

from workbench import packs
from workbench.ir.constants import references
from workbench.ir.relabel import relabel
from workbench.ir.scan import quote
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir.spans import op_spans
from workbench.ir.tree import Op
from workbench.ir.types import function_type
from workbench.toolchain.model import Pass
from workbench.trace.model import Stage, Trace

CODE_GENERATOR = Pass("(the code generator)")
_CALL = "compiled.call"
_FORMATS: dict[str, Callable[[bytes], bool]] = {}


def register_format(name: str, recognises: Callable[[bytes], bool]) -> None:
    """Declare a kind of file that a compiler's command writes, and that one of the pack's executors runs."""
    _FORMATS[name] = recognises


def compiled_file(ir: Snapshot, format_name: str) -> bytes | None:
    """The file that a stage stands for, if it is of this format."""
    if f'"{_CALL}"' not in ir.text or f"format = {quote(format_name)}" not in ir.text:
        return None
    names = [name for name in references(ir.text) if name in ir.constants]
    return ir.constants[names[0]].read() if names else None


def with_compiled_stage(trace: Trace, file: bytes) -> Trace:
    """The stage has the public functions of the first one. Each only calls its namesake in the file."""
    first, last = next((stage.ir for stage in trace.stages if stage.ir), None), trace.stages[-1].ir
    if not file or not first or not last or trace.failed:
        return trace
    packs.load_for([last.text])
    kind = next((name for name, recognises in _FORMATS.items() if recognises(file)), None)
    if not kind or not first.tree:
        return trace
    constant = f"dense_resource<{first.constants.add(file, 'compiled_file')}> : tensor<{len(file)}xi8>"
    functions = [op for op in first.tree.root.children() if _is_entry(op)]
    body = "".join(_stub(op, f"file = {constant}, format = {quote(kind)}") for op in functions)
    text = f'"builtin.module"() ({{\n{body}}}) : () -> ()\n'
    ir = Snapshot(text, first.constants, lambda: Structure(text, op_spans(relabel(text, 0))))
    stage = Stage(len(trace.stages), CODE_GENERATOR, ir)
    return replace(trace, stages=(*trace.stages, stage), passes=(*trace.passes, CODE_GENERATOR))


def _is_entry(op: Op) -> bool:
    is_function = op.attributes.get("function_type", "").startswith("(") and bool(op.symbol and op.children())
    return is_function and op.attributes.get("sym_visibility", '"public"') == '"public"'


def _stub(function: Op, attributes: str) -> str:
    type_ = function.attributes["function_type"]
    inputs, results = function_type(type_)
    arguments, values = (
        [f"%{stem}{at}" for at in range(len(types))] for stem, types in (("arg", inputs), ("r", results))
    )
    block = ", ".join(f"{name}: {each}" for name, each in zip(arguments, inputs, strict=True))
    return (
        f'  "func.func"() <{{function_type = {type_}, sym_name = {function.attributes["sym_name"]}}}> ({{\n'
        f"  ^bb0({block}):\n"
        f'    {", ".join(values)}{" = " * bool(values)}"{_CALL}"({", ".join(arguments)}) {{{attributes}}} : {type_}\n'
        f'    "func.return"({", ".join(values)}) : ({", ".join(results)}) -> ()\n'
        "  }) : () -> ()\n"
    )
