"""The worker process, in which MLIR runs.

It may run under the user's own Python (3.9 or later), as the package `workbench_worker`. So it imports
only the standard library, NumPy, a bindings package and, relatively, its own modules. Messages hold only
builtin types.
"""
