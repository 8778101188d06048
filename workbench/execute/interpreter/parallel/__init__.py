"""Threads and data races."""
