"""Instruction tables and the records of the chips that run them."""
