"""Runs one stage, in the JIT or in the interpreter."""
