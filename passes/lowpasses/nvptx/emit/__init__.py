"""Finished NVIDIA kernels as PTX and as cubins."""
