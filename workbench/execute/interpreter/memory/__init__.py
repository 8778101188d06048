"""Buffers, and every access to them."""
