"""Runs source functions in NumPy. It shares no code with lowering."""
