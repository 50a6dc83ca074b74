"""Launching kernels on an NVIDIA GPU, through the driver API of `cuda-bindings`."""
