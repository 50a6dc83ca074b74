"""Launching kernels on an AMD GPU, by `ctypes` on the HIP runtime."""
