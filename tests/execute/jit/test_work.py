"""What a run counts, where it stops, and what it leaves in globals."""

from dataclasses import replace

import numpy as np
import pytest

from tests.execute.jit.direct import compiled, stages
from workbench.execute.jit import compiler
from workbench.execute.jit.steps import count_steps
from workbench.execute.model import RunOptions
from workbench.execute.signature import port_of
from workbench.toolchain.model import Limits

LOOPS = """
func.func private @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func @main(%n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = arith.constant 1 : i32
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> i32 {
    %b = func.call @twice(%a) : (i32) -> i32
    scf.yield %b : i32
  }
  return %r : i32
}"""


@pytest.mark.parametrize("checked_steps", [0, compiler.CHECKED_STEPS])
def test_every_build_counts_the_same_steps_and_stops_at_the_budget(checked_steps, monkeypatch):
    monkeypatch.setattr(compiler, "CHECKED_STEPS", checked_steps)
    with compiled(stages(LOOPS)[0]) as call:
        steps = call(10_000).steps
        assert steps == 2 * 10_000 + 2
        assert call(10_000, options=RunOptions(steps=steps)).status == "ok"
        for trips in (10_000, 2**60):
            run = call(trips, options=RunOptions(steps=steps - 1))
            assert (run.status, run.obstacle) == ("timeout", "steps")


def test_the_threads_of_a_parallel_loop_count():
    text = """func.func @main(%n: index, %m: memref<?xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.parallel (%i) = (%c0) to (%n) step (%c1) {
        memref.store %i, %m[%i] : memref<?xindex>
      }
      return
    }"""
    with compiled(stages(text, "convert-scf-to-openmp")[-1]) as call:
        assert 1000 <= call(1000, [0] * 1000, options=RunOptions(threads=1)).steps < 1010


def test_code_that_blocks_meets_the_time_limit():
    text = "func.func private @pause() -> i32\nfunc.func @main() -> i32 {\n%r = call @pause() : () -> i32\nreturn %r : i32\n}"
    with compiled(stages(text)[0]) as call:
        run = call(options=RunOptions(limits=Limits(0.2)))
    assert (run.status, run.obstacle) == ("timeout", "clock")


STATE = """
memref.global "private" @written : memref<2x2xf32> = dense<1.5>
memref.global "private" @"left alone" : memref<3xi16> = dense<[1, -2, 3]>
memref.global "private" @fresh : memref<i1> = uninitialized
func.func @main(%x: f32) {
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %m = memref.get_global @written : memref<2x2xf32>
  memref.store %x, %m[%c1, %c1] : memref<2x2xf32>
  %f = memref.get_global @fresh : memref<i1>
  memref.store %true, %f[] : memref<i1>
  return
}"""


@pytest.mark.parametrize("checked_steps", [0, compiler.CHECKED_STEPS])
def test_the_final_state_is_read_before_and_after_lowering(checked_steps, monkeypatch):
    monkeypatch.setattr(compiler, "CHECKED_STEPS", checked_steps)
    types = {"written": "2x2xf32", "left alone": "3xi16", "fresh": "i1", "gone": "f32"}
    state = tuple((name, port_of(f"memref<{type_}>")) for name, type_ in types.items())
    for ir in stages(STATE, "finalize-memref-to-llvm"):
        with compiled(ir, lambda signature: replace(signature, state=state)) as call:
            found = call(7.0).state
        assert {name: value.tolist() for name, value in found.items()} == {
            "written": [[1.5, 1.5], [1.5, 7]],
            "left alone": [1, -2, 3],
            "fresh": True,
        }
        assert found["left alone"].dtype == np.int16


def test_a_global_of_another_size_is_left_out():
    state = (("written", port_of("memref<5xf32>")),)
    with compiled(stages(STATE)[0], lambda signature: replace(signature, state=state)) as call:
        assert call(7.0).state == {}


def test_the_globals_of_ml_program_are_state_too():
    text = """
    ml_program.global private mutable @total(dense<[1.0, 2.0]> : tensor<2xf32>) : tensor<2xf32>
    ml_program.global private mutable @calls(4 : i32) : i32
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %old = ml_program.global_load @total : tensor<2xf32>
      %new = arith.addf %old, %x : tensor<2xf32>
      ml_program.global_store @total = %new : tensor<2xf32>
      return %old : tensor<2xf32>
    }"""
    state = (("total", port_of("tensor<2xf32>")), ("calls", port_of("i32")))
    with compiled(stages(text)[0], lambda signature: replace(signature, state=state)) as call:
        run = call([10, 20])
    assert (run.results[0].tolist(), run.state["total"].tolist(), run.state["calls"]) == ([1, 2], [11, 22], 4)


def test_outputs_larger_than_the_print_limit_come_back_whole():
    text = """func.func @main(%x: tensor<?xf64>, %m: memref<?xf64>, %y: f64) -> (tensor<?xf64>, tensor<?xf64>) {
      %twice = arith.addf %x, %x : tensor<?xf64>
      linalg.fill ins(%y : f64) outs(%m : memref<?xf64>)
      return %twice, %x : tensor<?xf64>, tensor<?xf64>
    }"""
    numbers = np.arange(1_200_000.0)
    with compiled(stages(text)[0]) as call:
        run = call(numbers, numbers[:50_000], 3.0)
    np.testing.assert_array_equal(run.results, [2 * numbers, numbers])
    np.testing.assert_array_equal(run.buffers[1], np.full(50_000, 3.0))


@pytest.mark.parametrize(
    ("end", "step", "checks"), [(8, 1, 0), (1000, 1, 1), (10**6, 1, 2), (10**6, 10**4, 0), (8, 0, 2)]
)
def test_only_a_short_nest_of_loops_runs_without_a_look_at_the_budget(end, step, checks):
    text = f"""func.func @main(%m: memref<i64>, %x: i64) {{
      %start = arith.constant 0 : index
      %end = arith.constant {end} : index
      %step = arith.constant {step} : index
      cf.br ^outer(%start : index)
    ^outer(%i: index):
      %more = arith.cmpi slt, %i, %end : index
      cf.cond_br %more, ^row, ^done
    ^row:
      cf.br ^inner(%start : index)
    ^inner(%j: index):
      %again = arith.cmpi slt, %j, %end : index
      cf.cond_br %again, ^body, ^next
    ^body:
      memref.store %x, %m[] : memref<i64>
      %right = arith.addi %j, %step : index
      cf.br ^inner(%right : index)
    ^next:
      %down = arith.addi %i, %step : index
      cf.br ^outer(%down : index)
    ^done:
      return
    }}"""
    lowered = stages(text, "convert-to-llvm,reconcile-unrealized-casts")[-1].text
    counted = count_steps(lowered)
    assert (counted.count("@wb_step("), counted.count("@wb_count(")) == (checks, 2 - checks)
