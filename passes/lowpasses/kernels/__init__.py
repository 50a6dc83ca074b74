"""Kernels, each written once over a few tile primitives. None names a chip."""
