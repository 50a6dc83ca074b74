"""Checking a kernel against its source, for `low-run` and tuning: sizes, inputs and tolerances."""
