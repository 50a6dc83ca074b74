"""AMD's GPUs: RDNA3, RDNA3.5, RDNA4, CDNA3 and CDNA4.

`chips` has one record for each processor, `sets` gathers the instruction rows, and `hazards` is the
one table of wait states.
"""
