"""Stages of a pipeline: stepping through it, reading them from logs, and lineage."""
