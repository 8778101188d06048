"""Looks into one stage of a finished triage."""
