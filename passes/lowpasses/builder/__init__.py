"""Writing IR from Python: integers with operators, scopes, and whole kernels."""
