"""A debugger for MLIR pass pipelines: which pass, which op and why."""
