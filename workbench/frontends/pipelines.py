"""The passes that a model goes through when the user names none."""

FROM_TORCH = (
    "func.func(torch-match-quantized-custom-ops),torchdynamo-export-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline"
)
FROM_STABLEHLO = """
    inline, stablehlo-legalize-composite-to-call, inline, func.func(chlo-legalize-to-stablehlo), canonicalize, cse,
    stablehlo-legalize-to-linalg, stablehlo-convert-to-signless, canonicalize, cse
"""
TO_LLVM = """
    func.func(convert-elementwise-to-linalg),
    one-shot-bufferize{
        bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map
        allow-return-allocs-from-loops allow-unknown-ops unknown-type-conversion=identity-layout-map
    },
    func.func(tm-tensor-bufferize), canonicalize, func.func(tm-tensor-to-loops),
    buffer-deallocation-pipeline, convert-bufferization-to-memref,
    func.func(convert-linalg-to-loops), expand-strided-metadata, lower-affine, canonicalize, cse,
    convert-complex-to-standard, convert-math-to-funcs, convert-scf-to-cf, arith-expand,
    convert-math-to-llvm{approximate-log1p=false}, convert-math-to-libm, convert-to-llvm, reconcile-unrealized-casts
"""
