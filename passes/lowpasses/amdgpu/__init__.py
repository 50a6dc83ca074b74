"""AMD: instruction selection, the back end, and the assembly emitter."""
