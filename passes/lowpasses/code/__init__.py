"""Writing IR from Python: integers with operators, and scopes that share and hoist pure ops."""
