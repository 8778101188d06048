"""Logs that hold several runs of a compiler."""

import pytest

import workbench as wb
from tests.support import data_file
from tests.trace.test_log import AFTER, BEFORE, log_of
from workbench.errors import WorkbenchError
from workbench.monitor import Monitor
from workbench.toolchain.model import Limits
from workbench.trace.log import read_runs

TOP, NESTED = "builtin.module(cse,canonicalize)", "builtin.module(func.func(cse,canonicalize))"


def function(op, name="main"):
    return (
        f"func.func @{name}(%a: i32, %b: i32) -> i32 {{\n  %unused = arith.ori %a, %b : i32\n"
        f"  %0 = arith.{op} %a, %b : i32\n  return %0 : i32\n}}\n"
    )


def chunks(*flags, pipeline=TOP, parts=("addi", "muli", "xori")):
    module = "// -----\n".join(part if "\n" in part else function(part) for part in parts)
    return log_of("--split-input-file", *flags, module=module, pipeline=pipeline)


def with_last_changed(log, old, new):
    start, _, end = log.rpartition(old)
    return start + new + end


def count(log):
    return len(read_runs(log, None, Limits(), Monitor()))


def test_two_sound_runs_are_ok():
    finding = wb.triage(data_file("faults/two-runs.log")).finding
    assert finding.verdict == "ok" and "2 runs" in finding.summary


@pytest.mark.parametrize("pipeline", [TOP, NESTED])
@pytest.mark.parametrize("flags", [(), ("--mlir-print-ir-module-scope",), ("--mlir-print-ir-after-change",)])
def test_before_dumps_tell_runs_apart(pipeline, flags):
    assert count(chunks(BEFORE, AFTER, *flags, pipeline=pipeline)) == 3


@pytest.mark.parametrize("pipeline", [TOP, NESTED])
def test_a_fault_in_a_later_run_is_the_verdict(pipeline):
    log = with_last_changed(chunks(BEFORE, AFTER, pipeline=pipeline), "arith.muli", "arith.subi")
    case = wb.triage(log)
    finding = case.finding
    assert (finding.verdict, finding.culprit.name, finding.culprit.stage) == ("miscompile", "canonicalize", 2)
    assert finding.summary.startswith("Run 2 of 3")
    assert wb.triage(log, chunk=3).finding.verdict == "ok"
    with pytest.raises(WorkbenchError, match="from 1 to 3"):
        wb.triage(log, chunk=4)


@pytest.mark.parametrize("pipeline", [TOP, NESTED])
@pytest.mark.parametrize("flag", [BEFORE, AFTER])
def test_with_one_kind_of_dump_another_input_is_not_blamed_on_a_pass(flag, pipeline):
    finding = wb.triage(chunks(flag, pipeline=pipeline)).finding
    assert finding.verdict == "inconclusive" and not finding.culprit
    assert "--mlir-print-ir-before-all" in finding.next_step


def test_a_fault_is_found_where_the_runs_are_not_certain():
    finding = wb.triage(with_last_changed(chunks(AFTER), "arith.muli", "arith.subi")).finding
    assert (finding.verdict, finding.culprit.name) == ("miscompile", "canonicalize")
    assert finding.summary.startswith("Run 2 of 3")


def test_other_functions_or_an_echoed_command_begin_a_run():
    assert count(chunks(AFTER, parts=[function("addi", "f"), function("addi", "g")])) == 2
    first, second = (
        f"+ mlir-opt {AFTER} x.mlir\n"
        + log_of(AFTER, module=function(op), pipeline=f"builtin.module(symbol-dce,{name})")
        for op, name in [("addi", "cse"), ("muli", "sccp")]
    )
    assert count(first + second) == 2


@pytest.mark.parametrize("flags", [(AFTER,), (BEFORE, AFTER)])
def test_a_run_that_crashes_or_fails_keeps_its_error(flags):
    sound = log_of(*flags, module=function("addi", "add"), pipeline=TOP)
    for case, name, verdict in [
        ("border-value-defined-inside", "linalg-fold-unit-extent-dims", "crash"),
        ("runtime-sized-scratch", "flatten-memref", "verifier"),
    ]:
        module = data_file(f"cases/{case}.mlir").read_text()
        log = sound + log_of(*flags, module=module, pipeline=f"builtin.module(cse,{name})") + sound
        finding = wb.triage(log, execute=False).finding
        assert (finding.verdict, finding.culprit.name) == (verdict, name)
        assert finding.summary.startswith("Run 2 of 3")


def test_inputs_that_fit_only_some_runs_are_no_ok():
    other = "func.func @other(%a: i32) -> i32 {\n  return %a : i32\n}\n"
    finding = wb.triage(chunks(BEFORE, AFTER, parts=["addi", other]), entry="main").finding
    assert finding.verdict == "inconclusive" and "Run 2 was not checked" in finding.unchecked[-1]


def test_what_an_outer_pass_changed_is_not_blamed_on_an_inner_one():
    module = function("muli", "inner").replace("func.func", "func.func private") + (
        "func.func @main(%a: i32, %b: i32) -> i32 {\n"
        "  %0 = call @inner(%a, %b) : (i32, i32) -> i32\n  return %0 : i32\n}\n"
    )
    log = log_of(BEFORE, AFTER, module=module, pipeline="builtin.module(inline)")
    assert count(log) == 1
    start, header, end = log.rpartition("IR Dump Before Canon")
    finding = wb.triage(start + header + end.replace("arith.muli", "arith.subi")).finding
    assert (finding.verdict, finding.culprit.name) == ("miscompile", "inline")


def test_a_log_takes_no_pipeline_but_one_dump_does():
    log = data_file("faults/two-runs.log")
    for given in (log, log.read_text()):
        with pytest.raises(WorkbenchError, match="needs no pipeline"):
            wb.triage(given, "cse")
    assert wb.triage(log.read_text().split("\n\n\n")[0], "cse").finding.verdict == "ok"


@pytest.mark.parametrize("flags", [(AFTER,), (AFTER, "--mlir-print-ir-before=cse")])
def test_a_program_that_a_pass_compiles_for_itself_is_no_run_of_its_own(flags):
    outer = log_of(*flags, module=function("addi"), pipeline=TOP)
    inner = log_of(*flags, module=function("muli", "helper"), pipeline=TOP)
    start, last = outer.rsplit("// -----// IR Dump", 1)
    assert count(f"{start}{inner[: inner.rindex('module {')]}// -----// IR Dump{last}") == 1
    assert count(outer + inner + outer) == 3
