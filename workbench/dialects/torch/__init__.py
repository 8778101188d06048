"""The dialects of torch-mlir: torch and torch_c in `rules`, and `tm_tensor`."""
