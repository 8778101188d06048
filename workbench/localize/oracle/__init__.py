"""What a stage should give, and whether a run does."""
