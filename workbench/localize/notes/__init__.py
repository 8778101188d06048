"""Observations that are no faults."""
