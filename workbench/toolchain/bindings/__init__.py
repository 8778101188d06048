"""A toolchain made of MLIR's Python bindings."""
