"""Structured ops, run many iterations at a time."""
