"""Lowers a stage to the LLVM dialect, adds guards, and has a worker compile and call it."""
