"""From an object of PyTorch or JAX to a module, its inputs, and what the framework itself gives for them."""
