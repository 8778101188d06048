"""Budgets, widening, listeners, user rules and single ops."""

import tracemalloc

import numpy as np
import pytest

from tests.execute.interpreter.harness import read, run
from workbench.errors import Cancelled, WorkbenchError
from workbench.execute.interpreter import Listener, evaluate_op, has_user_rules, interpret, register_rule
from workbench.execute.interpreter.core import array_rules, engine
from workbench.ir.types import dtype_of
from workbench.monitor import Monitor

SPIN = "func.func @main() { cf.br ^again\n ^again: cf.br ^again }"
DOT = """func.func @main(%a: tensor<?xbf16>, %c: tensor<bf16>) -> tensor<bf16> {
  %r = linalg.dot ins(%a, %a : tensor<?xbf16>, tensor<?xbf16>) outs(%c : tensor<bf16>) -> tensor<bf16>
  return %r : tensor<bf16>
}"""
STORES = """func.func @main(%m: memref<4xi32>, %x: i32) -> i32 {
  %part = memref.subview %m[0] [3] [1] : memref<4xi32> to memref<3xi32, strided<[1]>>
  linalg.fill ins(%x : i32) outs(%part : memref<3xi32, strided<[1]>>)
  %r = affine.for %i = 0 to 2 iter_args(%sum = %x) -> i32 {
    %next = arith.addi %sum, %x : i32
    affine.store %next, %m[%i] : memref<4xi32>
    affine.yield %next : i32
  }
  return %r : i32
}"""


def first(module, name):
    return next(op for op in read(module).tree.ops if op.name == name)


class Counter(Listener):
    count = 0

    def after(self, op, operands, results):
        self.count += 1


def test_an_endless_loop_runs_out_of_steps():
    found = run(SPIN, steps=10_000)
    assert (found.status, found.reason) == (
        "timeout",
        "the program needs more than the interpreter's 10,000 steps",
    )


def test_a_loop_that_is_sure_to_be_too_long_is_given_up_early():
    nest = "func.func @main() { affine.for %i = 0 to 10000 { affine.for %j = 0 to 10000 {} }\n return }"
    counter = Counter()
    assert run(nest, listener=counter).status == "timeout"
    assert counter.count < 100_000


def test_cancelling_stops_a_run():
    monitor = Monitor()

    class Cancel(Listener):
        def after(self, op, operands, results):
            monitor.cancel()

    with pytest.raises(Cancelled):
        run(SPIN, monitor=monitor, listener=Cancel(), steps=10**12)


def test_deep_recursion_that_ends_is_no_fault():
    module = """func.func @main(%n: i32) -> i32 {
      %one = arith.constant 1 : i32
      %more = arith.cmpi sgt, %n, %one : i32
      %r = scf.if %more -> i32 {
        %m = arith.subi %n, %one : i32
        %s = func.call @main(%m) : (i32) -> i32
        %t = arith.addi %s, %n : i32
        scf.yield %t : i32
      } else { scf.yield %one : i32 }
      return %r : i32
    }"""
    assert run(module, 50).results == (1275,)
    assert run(module, 50_000).status == "unsupported"


@pytest.mark.parametrize(
    ("arguments", "entry", "reason"),
    [
        ([1], "main", "@main takes 2 arguments, but got 1"),
        ([[1, 2], 1], "main", "argument 0 of @main is memref<4xi32>, but got int64 of 2"),
        ([[1, 2, 3, 4], 0.5], "main", "argument 1 of @main is i32, but got float64 of rank 0"),
        ([], "mian", "the module defines no function @mian. Did you mean 'main'?"),
    ],
)
def test_wrong_arguments_are_no_fault_of_the_program(arguments, entry, reason):
    found = run(STORES, *arguments, entry=entry)
    assert (found.status, found.reason) == ("unsupported", reason)


def test_a_narrow_sum_stalls_and_a_widened_one_does_not():
    inputs = np.ones(1000, dtype_of("bf16")), np.zeros((), dtype_of("bf16"))
    (narrow,), (wide,) = (run(DOT, *inputs, widen=widen).results for widen in (False, True))
    assert (narrow, narrow.dtype.name, wide, wide.dtype.name) == (256, "bfloat16", 1000, "float64")


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_a_widened_run_holds_only_the_weights_that_it_needs(kind):
    count, size = 12, 1 << 19
    type_, load = f"{kind}<{size}xf32>", "tensor.extract" if kind == "tensor" else "memref.load"
    tables = [
        f'memref.global "private" constant @w{n} : memref<{size}xf32> = dense<{n}.0>' for n in range(count)
    ]
    made = [
        f"%w{n} = {f'arith.constant dense<{n}.0>' if kind == 'tensor' else f'memref.get_global @w{n}'} : {type_}"
        for n in range(count)
    ]
    used = [
        f"%e{n} = {load} %w{n}[%i] : {type_}\n%s{n + 1} = arith.addf %s{n}, %e{n} : f32" for n in range(count)
    ]
    head, end = "func.func @main(%s0: f32, %i: index) -> f32 {", f"return %s{count} : f32 }}"
    ir = read("\n".join([*tables, head, *made, *used, end]))
    tracemalloc.start()
    (total,) = interpret(ir, "main", [np.array(0, np.float32), np.array(5)], widen=True).results
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == sum(range(count))
    assert peak < count * size * 8 / 3


def test_widening_keeps_constants_and_truncated_values():
    module = """func.func @main(%x: f64) -> (f16, f32) {
      %r = arith.truncf %x : f64 to f16
      %c = arith.constant 0.1 : f32
      return %r, %c : f16, f32
    }"""
    assert [each.item() for each in run(module, 0.1, widen=True).results] == [0.1, float(np.float32(0.1))]


def test_bitcasts_keep_every_bit_and_cannot_be_widened():
    module = """func.func @main(%x: i32) -> i32 {
      %f = arith.bitcast %x : i32 to f32
      %m = memref.alloca() : memref<f32>
      memref.store %f, %m[] : memref<f32>
      %g = memref.load %m[] : memref<f32>
      %r = arith.bitcast %g : f32 to i32
      return %r : i32
    }"""
    signalling_nan = 0x7F800001
    assert run(module, signalling_nan).results == (signalling_nan,)
    assert run(module, 1, widen=True).status == "unsupported"


def test_a_listener_sees_values_and_writers():
    class Record(Listener):
        track_writers = True
        seen = ()

        def wants(self, op):
            return op.name in ("arith.addi", "linalg.fill", "linalg.yield")

        def before(self, op, operands):
            self.seen += (operands[1].array().tolist(),) * (op.name == "linalg.fill")

        def after(self, op, operands, results):
            self.seen += ((results or operands)[-1].array().tolist(),)

        def finished(self, results, buffers):
            self.writers = buffers[0].writers().tolist()

    record, given = Record(), np.zeros(4, np.int32)
    found = run(STORES, given, 5, listener=record)
    store, fill = first(STORES, "affine.store").id, first(STORES, "linalg.fill").id
    assert record.seen == ([0, 0, 0], [5, 5, 5], 10, 15)
    assert record.writers == [store, store, fill, -1]
    assert (found.buffers[0].tolist(), given.tolist()) == ([10, 15, 5, 0], [0, 0, 0, 0])


def test_a_listener_cannot_write_and_its_errors_are_its_own():
    class Meddle(Listener):
        def after(self, op, operands, results):
            results[0].array()[...] = 0

    with pytest.raises(ValueError, match="read-only"):
        run(STORES, [0] * 4, 5, listener=Meddle())


def test_one_op_runs_alone():
    ir, fill, loop = read(STORES), first(STORES, "linalg.fill"), first(STORES, "affine.for")
    assert evaluate_op(ir, fill, [np.array(3), np.zeros(3, np.int32)]).buffers[1].tolist() == [3, 3, 3]
    buffer = first(STORES, "affine.store").operands[1]
    assert evaluate_op(ir, loop, [np.array(2)], captured={buffer: np.zeros(4, np.int32)}).results == (6,)
    assert "was not given" in evaluate_op(ir, loop, [np.array(2)]).reason


@pytest.fixture
def own_rules(monkeypatch):
    monkeypatch.setattr(engine, "RULES", dict(engine.RULES))
    monkeypatch.setattr(array_rules, "_user_ops", set())


@pytest.mark.usefixtures("own_rules")
def test_a_user_rule_takes_and_gives_arrays():
    module = """func.func @main(%t: tensor<3xi32>) -> tensor<3xi32> {
      %r = sparse_tensor.convert %t : tensor<3xi32> to tensor<3xi32>
      return %r : tensor<3xi32>
    }"""
    assert (run(module, [-1, 2, -3]).reason, has_user_rules()) == (
        "sparse_tensor.convert has no rule in the interpreter",
        False,
    )
    register_rule("sparse_tensor.convert")(lambda op, value: np.abs(value))
    assert (run(module, [-1, 2, -3]).results[0].tolist(), has_user_rules()) == ([1, 2, 3], True)
    register_rule("sparse_tensor.convert")(lambda op, value: value[:2])
    assert "is tensor<3xi32>, but got int32 of 2" in run(module, [1, 2, 3]).reason
    register_rule("sparse_tensor.convert")(lambda op, value: 1 // 0)
    assert (
        "sparse_tensor.convert could not be interpreted (ZeroDivisionError" in run(module, [1, 2, 3]).reason
    )
    with pytest.raises(WorkbenchError, match="full name"):
        register_rule("abs")


@pytest.mark.usefixtures("own_rules")
def test_a_user_rule_initialises_the_buffer_that_it_writes():
    module = """func.func @main(%m: memref<2xf32>) -> memref<2xf32> {
      %a = memref.alloc() : memref<2xf32>
      memref.copy %m, %a : memref<2xf32> to memref<2xf32>
      return %a : memref<2xf32>
    }"""
    register_rule("memref.copy")(lambda op, source, target: np.copyto(target, source))
    assert run(module, [0.0, 2.0]).results[0].tolist() == [0, 2]
    register_rule("memref.copy")(lambda op, source, target: np.copyto(target[:1], source[:1]))
    assert run(module, [0.0, 2.0]).fault.kind == "uninitialised"
