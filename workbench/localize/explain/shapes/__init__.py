"""Explains the shapes round an op that fails the verifier."""
