"""Passes and code that take all they can get, and triages that run side by side or many times."""

import pytest

from tests.robustness.material import (
    LOWERING,
    MODULE,
    doing,
    holdings,
    output_of,
    python,
    triage,
    weighty,
    workers,
)
from tests.support import program
from workbench.case import Case
from workbench.toolchain.model import Pass
from workbench.toolchain.process import launch

COUNTED = """func.func @main() -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %end = arith.constant 3 : i32
  %n = scf.while (%i = %zero) : (i32) -> i32 {
    %more = arith.cmpi slt, %i, %end : i32
    scf.condition(%more) %i : i32
  } do {
  ^bb0(%i: i32):
    BODY
    %next = arith.addi %i, %one : i32
    scf.yield %next : i32
  }
  return %n : i32
}
"""
ALLOCATION = "%m = memref.alloc() : memref<4000000xi32>\n%c = arith.constant 0 : index\nmemref.store %i, %m[%c] : memref<4000000xi32>"
NEVER_STEPS = Pass(
    "never_steps",
    kind="python",
    code="""def never_steps(module):
    body = module.body.operations[0].regions[0].blocks[0].operations
    zero, one = [op for op in body if op.operation.name == "arith.constant"][:2]
    one.attributes["value"] = zero.attributes["value"]
""",
)


@pytest.mark.parametrize(
    ("body", "options", "kind"),
    [("", {"timeout": 5}, "endless"), (ALLOCATION, {"memory_mb": 600}, "out-of-memory")],
    ids=["loops", "allocates"],
)
def test_code_that_a_pass_made_endless_is_stopped_and_the_pass_is_named(body, options, kind):
    result = triage(COUNTED.replace("BODY", body), [NEVER_STEPS], **options)
    assert result.finding.culprit and result.finding.culprit.stage == 1, result.finding
    assert Case(result).json()["fault"]["kind"] == kind
    assert not workers()


def test_a_flood_of_stderr_stays_out_of_all_that_is_written(tmp_path):
    flood = doing(
        "[os.write(2, b'error: again\\n' * 100_000) for _ in range(40)]; raise ValueError('at last')"
    )
    case = Case(triage(MODULE, [flood], execute=False))
    assert case.finding.verdict == "pass-failure" and "at last" in repr(case)
    written = [case.save(tmp_path / "a.zip").read_bytes(), case.report(tmp_path / "a.html").read_bytes()]
    assert max(map(len, [*written, repr(case), case.markdown(), str(case.json())])) < 1 << 20


def test_two_processes_share_one_cache(tmp_path):
    script = """
for _ in range(2):
    result = triage(MODULE, LOWERING, inputs=[2, 3], expect=[25])
    print(result.finding.verdict, triage(MODULE, LOWERING, inputs=[2, 3], expect=[26]).finding.verdict)
"""
    pair = [python(script, WORKBENCH_CACHE=tmp_path, WORKBENCH_CACHE_MB=1) for _ in range(2)]
    assert list(map(output_of, pair)) == ["ok input-fault\nok input-fault"] * 2
    assert list(tmp_path.iterdir())


def test_nothing_piles_up(temporary):
    def work():
        verdicts = [
            triage(MODULE, LOWERING).finding.verdict,
            triage(weighty(), ["cse", doing("os.abort()")]).finding.verdict,
            triage(weighty(), "cse", opt=program("mlir-opt-22")).finding.verdict,
        ]
        assert verdicts == ["ok", "crash", "ok"]
        return holdings(temporary)

    first = work()
    assert first["workers"] == first["files"] == 0
    assert work() == work() == first


def test_without_fork_the_interpreter_still_finds_the_pass(monkeypatch):
    monkeypatch.setattr(launch, "CAN_FORK", False)
    monkeypatch.setattr("workbench.execute.jit.compiler.CAN_FORK", False)
    monkeypatch.setattr(launch, "_ForkServer", None)
    swap = doing(
        "op = list(module.body.operations[0].regions[0].blocks[0])[-2]; op.operands[0] = op.operands[0].owner.operands[0]"
    )
    finding = triage(MODULE, ["cse", swap]).finding
    assert (finding.verdict, finding.culprit.stage) == ("miscompile", 2)
