"""`workbench check`: a triage of every function of a test suite."""
