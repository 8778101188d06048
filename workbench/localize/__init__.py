"""Compares runs, searches the stages, and names the pass, the op and the cause."""
