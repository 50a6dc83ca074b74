"""Compiled kernels: calling, caching and tuning them, and launching them on a GPU."""
