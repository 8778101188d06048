"""A `*-opt` binary as a toolchain."""
