import numpy as np

from workbench.execute.model import Run
from workbench.execute.outputs import SharedOutputs


def test_large_outputs_are_shared_only_if_every_bit_is_the_same():
    shared, zeros = SharedOutputs(), np.zeros(600_000, np.float32)
    signed = zeros.copy()
    signed[-1] = -0.0
    arrays = [zeros, zeros.copy(), signed, zeros.view(np.int32), zeros.reshape(2, -1)]
    kept = [shared.share(Run("jit", "ok", (array,))).results[0] for array in arrays]
    assert [each is zeros for each in kept] == [True, True, False, False, False]
