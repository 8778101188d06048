"""All that a pack needs to teach the workbench a dialect. docs/extending.md describes it.

A pack is a module that registers things when it is imported. An entry point of the group "workbench.dialects",
named after the dialect, has it imported when that dialect is first met.
"""

from workbench.errors import WorkbenchError
from workbench.execute.division import Harness, register_division
from workbench.execute.executor import Abilities, Call, Executor, Setting, register_executor
from workbench.execute.external import run_outside
from workbench.execute.interpreter import Listener, interpret, register_rule
from workbench.execute.interpreter.core.budget import ELEMENTS_PER_STEP
from workbench.execute.interpreter.core.calls import call, call_step, register_function
from workbench.execute.interpreter.core.conventions import (
    register_call,
    register_global,
    register_terminator,
    run_state,
)
from workbench.execute.interpreter.core.engine import (
    EVERY,
    Body,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.operands import case_name, listed, mixed, segment_sizes, split
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.core.workers import Worker, through_undefined
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.layout import filled_shape, fits
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.parallel.distribution import register_distribution
from workbench.execute.interpreter.rules.arith import constant_tensor
from workbench.execute.interpreter.structured.lanes import quiet_body, runs_in_lanes
from workbench.execute.interpreter.values.aggregates import llvm_layout
from workbench.execute.interpreter.values.exchange import from_array
from workbench.execute.interpreter.values.floats import rounded
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import (
    MARK,
    Scalar,
    Tensor,
    as_scalar,
    as_tensor,
    combined,
    known,
    marked,
    numbers,
    scalar_of,
    undefined,
)
from workbench.execute.model import Fault, Run, RunOptions
from workbench.execute.model import Unsupported as CannotRun
from workbench.execute.ports import register_launcher, register_ports
from workbench.execute.signature import Port, Signature
from workbench.execute.traits import Trait, register_traits
from workbench.ir.affine import AffineMap, affine_map
from workbench.ir.attributes import Array, constant, integer, integers, items, symbol_path
from workbench.ir.printer import print_tree
from workbench.ir.scan import split_commas, unquote
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Block, Op, Region, Value
from workbench.ir.types import (
    ShapedType,
    builtin_type,
    dtype_of,
    element_type,
    function_type,
    integer_width,
    is_float,
    register_type,
    shaped,
)
from workbench.localize.checks.examination import Examination
from workbench.localize.checks.order import register_check
from workbench.localize.model import Culprit, Finding
from workbench.monitor import Monitor
from workbench.trace.compiled import compiled_file, register_format
from workbench.trace.phases import register_phases

# fmt: off
__all__ = [  # noqa: RUF022 (by subject)
    # Registering
    "register_rule", "evaluates", "compiles", "EVERY", "register_type", "register_function", "register_call",
    "register_terminator", "register_global", "register_executor", "register_traits", "Trait",
    "register_check", "register_distribution",
    "register_ports", "register_launcher", "register_division", "register_phases", "register_format",
    # The op tree
    "Op", "Block", "Region", "Value", "Snapshot", "print_tree",
    # Types and attributes, from their text
    "ShapedType", "shaped", "builtin_type", "element_type", "function_type", "dtype_of", "integer_width",
    "is_float", "fits", "filled_shape", "constant", "integer", "integers", "items", "symbol_path", "case_name",
    "listed", "mixed", "segment_sizes", "split", "split_commas", "unquote", "AffineMap", "affine_map",
    # Full rules
    "Scope", "Machine", "Frame", "Step", "Evaluator", "Body", "call", "call_step", "run_state", "Worker",
    "ELEMENTS_PER_STEP", "Faulted", "Unsupported", "through_undefined", "quiet_body", "runs_in_lanes",
    # Values
    "Array", "Tensor", "MemRef", "Scalar", "scalar_of", "from_array", "as_tensor", "as_scalar", "known",
    "numbers", "marked", "combined", "undefined", "rounded", "wrapped", "constant_tensor",
    "MARK",
    # Kernels that are judged alone
    "Harness", "interpret", "Listener", "Monitor",
    # Memory, as the LLVM dialect sees it
    "Pointers", "llvm_layout",
    # Executors
    "CannotRun", "compiled_file", "run_outside",
    "Executor", "Abilities", "Setting", "Call", "Signature", "Port", "Run", "RunOptions", "Fault",
    # Checks
    "Examination", "Finding", "Culprit",
    "WorkbenchError",
]
# fmt: on
