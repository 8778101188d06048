"""Shrinks a failure. The finding is the test: each step is smaller, valid and defined, and fails alike."""
