"""NVIDIA: instruction selection and the PTX emitter. `ptxas` is the back end."""
