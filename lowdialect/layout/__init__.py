"""Layouts: where each element of a tile lies, in registers or in shared memory.

`linear` has the one `Layout`. The other modules build particular layouts, or plan with them.
"""
