import re

import numpy as np
import pytest

from tests.execute.jit.direct import compiled, stages
from tests.execute.jit.programs import PROGRAMS, runner
from workbench.execute.model import Unsupported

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
    with runner(program.text, toolchain=toolchain) as each:
        for alternative in (False, True) if toolchain == "default" else (False,):
            run = each.run(0, program.inputs, alternative=alternative)
            assert run.status == "ok", (alternative, run.reason, run.fault)
            assert run.printed == program.printed
            assert [result.dtype for result in run.results] == [port.dtype for port in each.signature.results]
            for result, expected in zip(run.results, program.results, strict=True):
                assert result.shape == np.shape(expected)
                np.testing.assert_allclose(
                    result.astype(complex), np.array(expected).astype(complex), rtol=1e-5
                )


#: ptr is no dialect of the reference lowering, but its dead op goes on the way.
BYSTANDER = """%m = memref.alloca() : memref<f32, #ptr.generic_space>
%p = ptr.to_ptr %m : memref<f32, #ptr.generic_space> -> !ptr.ptr<#ptr.generic_space>"""
IN_THE_WAY = {
    "arith.truncf (f32 to f8E5M2)": "%a = arith.truncf %x : f32 to f8E5M2\n%r = arith.extf %a : f8E5M2 to f32",
    "tensor.gather": """%t = tensor.splat %x : tensor<4xf32>
        %i = arith.constant dense<1> : tensor<1xindex>
        %g = tensor.gather %t[%i] gather_dims([0]) : (tensor<4xf32>, tensor<1xindex>) -> tensor<1xf32>
        %c = arith.constant 0 : index
        %r = tensor.extract %g[%c] : tensor<1xf32>""",
    "quant.qcast": """%a = quant.qcast %x : f32 to !quant.uniform<i8:f32, 2.0>
        %b = quant.scast %a : !quant.uniform<i8:f32, 2.0> to i8
        %r = arith.sitofp %b : i8 to f32""",
}


@pytest.mark.parametrize("op", IN_THE_WAY)
def test_the_op_in_the_way_is_named_and_no_bystander(op):
    (ir,) = stages(f"func.func @main(%x: f32) -> f32 {{ {BYSTANDER}\n{IN_THE_WAY[op]}\nreturn %r : f32 }}")
    with compiled(ir) as call, pytest.raises(Unsupported, match=re.escape(op)) as raised:
        call(1.0)
    assert ir.tree.ops[raised.value.blocker].name == op.split()[0]


@pytest.mark.parametrize("toolchain", ["default", "opt22"])
def test_a_long_chain_of_insertions_is_lowered(toolchain):
    size, one = 300, "tensor<1xf32>"
    whole = f"tensor<{size}xf32>"
    steps = "".join(
        f"""%s{n} = tensor.extract_slice %a[{size - 1 - n}][1][1] : {whole} to {one}
        %d{n} = tensor.extract_slice %t{n}[{n}][1][1] : {whole} to {one}
        %c{n} = linalg.add ins(%s{n}, %d{n} : {one}, {one}) outs(%d{n} : {one}) -> {one}
        %t{n + 1} = tensor.insert_slice %c{n} into %t{n}[{n}][1][1] : {one} into {whole}\n"""
        for n in range(size)
    )
    module = f"""func.func private @mirror(%a: {whole}, %t0: {whole}) -> {whole} {{
      {steps} return %t{size} : {whole}
    }}
    func.func @main(%a: {whole}) -> {whole} {{
      %r = call @mirror(%a, %a) : ({whole}, {whole}) -> {whole}
      return %r : {whole}
    }}"""
    given = np.arange(size, dtype=np.float32) ** 2
    with runner(module, toolchain=toolchain) as each:
        run = each.run(0, [given])
    assert run.status == "ok", run.reason
    assert np.array_equal(run.results[0], given + given[::-1])
