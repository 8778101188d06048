"""Reads what a user has: modules, reproducers and lit tests."""
