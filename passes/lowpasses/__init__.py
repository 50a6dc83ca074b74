"""How programs change: kernels, passes, atoms, instruction selection and emitters."""
