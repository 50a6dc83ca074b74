"""The library calls: `lowtools.matmul` and `lowtools.attention`."""
