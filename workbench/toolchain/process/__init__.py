"""Starts, watches and talks to child processes."""
