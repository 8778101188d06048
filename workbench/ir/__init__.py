"""The op tree: ops, values, types, attributes and locations of any dialect, without MLIR itself."""
