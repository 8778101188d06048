"""Saving a triage as a bundle, running it again, and shrinking it."""
