"""Compiles a module in the LLVM dialect, and calls it in forks of the worker, under guard. POSIX only."""
