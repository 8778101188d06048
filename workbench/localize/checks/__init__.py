"""Faults that no single run shows."""
