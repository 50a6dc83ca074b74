"""The simulator: it runs `low` kernels on a CPU, and reports races, deadlocks and bad accesses.

It knows no matmul and no vendor. `interpreter` carries out the structural ops and calls each
instruction's `meaning`; `memory` and `ordering` find races; `launch` runs a grid.
"""
