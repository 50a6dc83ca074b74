"""Instruction selection for NVIDIA: the machine, its rings and its atoms."""
