"""Finished AMD kernels as assembly and as code objects."""
