import pytest

from tests.support import opt, trace
from workbench.errors import InvalidPipeline

LOOP = """
func.func @f(%m: memref<4xi32>, %x: i32) {
  affine.for %i = 0 to 4 {
    affine.store %x, %m[%i] : memref<4xi32>
  }
  return
}
"""


@pytest.mark.parametrize("binary", [None, "mlir-opt-22"])
def test_a_pass_on_an_interface_is_nested_or_refused_but_never_blamed(binary):
    spec = binary and opt(binary)
    last = trace(LOOP, "--cse --affine-loop-unroll=unroll-factor=2", spec).stages[-1]
    assert (last.index, last.status, last.changed, last.step.anchor) == (2, "ok", True, ("func.func",))
    with pytest.raises(
        InvalidPipeline, match=r"Pass 2 .* Write builtin.module\(func.func\(affine-loop-unroll\)\)"
    ):
        trace(LOOP, "builtin.module(cse,affine-loop-unroll)", spec)
