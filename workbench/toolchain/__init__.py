"""The only code that touches MLIR: worker processes, bindings, opt binaries and pipeline syntax."""
