"""Reads, prints and expands pipelines."""
