"""AMD's GPUs: RDNA3, RDNA3.5, CDNA3 and CDNA4.

`sets` gathers the instruction rows, `chips` holds each processor's limits, and `hazards` is the one
table of wait states. `inputs` says where a kernel's live-ins and arguments lie, `placed` reads
allocated code, and `checks` finds what the assembler would let through. `wave` is the simulator.
"""
