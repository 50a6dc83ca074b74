"""Deriving a schedule's waits and barriers, and, separately, checking them."""
