"""Algorithms on plain values, each with its checker. Nothing here imports xDSL."""
