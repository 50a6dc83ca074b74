"""The schedule checker: finds races and deadlocks, for all sizes and at any speed.

`model` is its input, and `search` explores it. It imports nothing from `algorithms.sync`, which
derives the waits that it checks.
"""
