"""Instruction selection: what all vendors share in turning a schedule into `low`."""
