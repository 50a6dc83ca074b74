"""A small compiler for elementwise GPU kernels that embeds lowdialect."""
