"""Variants side by side: accuracy, compile time and run time."""
