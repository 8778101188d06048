"""The engine, which knows no op, and the state of a run."""
