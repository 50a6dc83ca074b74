"""Reading other compilers' PTX as `low` kernels.

`syntax` parses the text, `flow` cuts it into blocks, and `kernel` builds those in SSA form. Each
instruction becomes rows by a rule of `arithmetic`, `memory`, `sync` or `mma`.
"""
