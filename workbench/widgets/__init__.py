"""Thin notebook shells around the viewer."""
