"""A pack of another distribution, found by its entry point."""

import json
import os
import subprocess
import sys

PACK = """
import os

from workbench import extend

extend.register_type("!toy.array", lambda text: "tensor" + text.removeprefix("!toy.array"))
extend.register_function("toy.func")
extend.register_terminator("toy.return")
extend.register_call("toy.call")
extend.register_global("toy.get", "toy.set", symbol="name", initial="value")
worker = extend.Worker("toy_pack", "the toy library")


def square(values):
    if values.min() < 0:
        os.abort()
    return values * values


@extend.evaluates("toy.square", honours=())
def _square(op, scope):
    return lambda value: extend.Tensor(worker.call(scope.machine, "square", values=value.data))
"""
MODULE = """// RUN: mlir-opt %s -allow-unregistered-dialect -cse
"toy.global"() {sym_name = "kept", value = dense<1.0> : tensor<2xf32>} : () -> ()
"toy.func"() ({
^bb0(%x: !toy.array<2xf32>):
  %0 = "toy.square"(%x) : (!toy.array<2xf32>) -> !toy.array<2xf32>
  "toy.set"(%0) {name = @kept} : (!toy.array<2xf32>) -> ()
  "toy.return"() : () -> ()
}) {sym_name = "keep", function_type = (!toy.array<2xf32>) -> ()} : () -> ()
"toy.func"() ({
^bb0(%x: !toy.array<2xf32>):
  %0 = "toy.get"() {name = @kept} : () -> !toy.array<2xf32>
  "toy.call"(%x) {callee = @keep} : (!toy.array<2xf32>) -> ()
  %1 = "toy.get"() {name = @kept} : () -> !toy.array<2xf32>
  "toy.return"(%0, %1) : (!toy.array<2xf32>, !toy.array<2xf32>) -> ()
}) {sym_name = "main", function_type = (!toy.array<2xf32>) -> (!toy.array<2xf32>, !toy.array<2xf32>)} : () -> ()
"""
SCRIPT = """
import json, sys
import numpy as np
import workbench as wb

def triage(x):
    before = "toy_pack" in sys.modules
    expect = [np.ones(2, "f4"), np.float32([4, 9])]
    case = wb.triage(sys.argv[1], inputs=[np.float32(x)], expect=expect)
    return before, case.finding.verdict, str(case)

print(json.dumps([triage([2, 3]), triage([-2, 3]), triage([2, 3])]))
"""


def test_an_installed_pack_runs_its_dialect_and_outlives_a_crash(tmp_path):
    (tmp_path / "toy_pack.py").write_text(PACK)
    (info := tmp_path / "toy_pack-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-pack\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[workbench.dialects]\ntoy = toy_pack\n")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, MODULE], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    first, crashed, again = json.loads(done.stdout)
    assert first[:2] == [False, "ok"], first
    assert crashed[1] != "ok" and "SIGABRT" in crashed[2]
    assert again[1] == "ok"
