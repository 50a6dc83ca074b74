"""Instruction selection for AMD GPUs: the machine, and its atoms."""
