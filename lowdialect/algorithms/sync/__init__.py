"""Deriving a schedule's waits and barriers. `algorithms.checker` checks them."""
