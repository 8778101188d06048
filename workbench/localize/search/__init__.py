"""Judges stages, and finds the first wrong one."""
