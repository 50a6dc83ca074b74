"""Instruction selection for NVIDIA GPUs: the machine, its rings and its atoms."""
