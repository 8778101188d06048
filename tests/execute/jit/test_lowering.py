import numpy as np
import pytest

from tests.execute.jit.programs import PROGRAMS, runner

# The older bindings lower as mlir-opt-19 does, and differ only in the engine.
CHOICES = [
    (name, toolchain)
    for name, program in PROGRAMS.items()
    for toolchain in program.toolchains
    if toolchain != "bindings19" or name in ("scalars", "printing", "large constants")
]


@pytest.mark.parametrize(("name", "toolchain"), CHOICES)
def test_each_dialect_runs(name, toolchain):
    program = PROGRAMS[name]
    with runner(program.text, toolchain=toolchain) as stages:
        for alternative in (False, True) if toolchain == "default" else (False,):
            run = stages.run(0, program.inputs, alternative=alternative)
            assert run.status == "ok", (alternative, run.reason, run.fault)
            assert run.printed == program.printed
            assert [result.dtype for result in run.results] == [
                port.dtype for port in stages.signature.results
            ]
            for result, expected in zip(run.results, program.results, strict=True):
                assert result.shape == np.shape(expected)
                np.testing.assert_allclose(
                    result.astype(complex), np.array(expected).astype(complex), rtol=1e-5
                )
