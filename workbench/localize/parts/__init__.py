"""Judges the kernels of a module alone, so that the cost follows the change and not the model."""
