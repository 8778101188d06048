"""What changed between two modules."""
