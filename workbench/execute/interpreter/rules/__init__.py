"""The meaning of each op, by dialect. Importing a module registers its rules."""

from workbench.execute.interpreter.rules import (  # noqa: F401
    affine,
    arith,
    arith_floats,
    arith_integers,
    bufferization,
    builtin,
    cf,
    complex_numbers,
    func,
    linalg,
    linalg_packing,
    math,
    memref,
    memref_views,
    omp,
    scf,
    tensor,
    vector,
    vector_memory,
    vector_reductions,
)
