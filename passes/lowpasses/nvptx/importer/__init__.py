"""Reading other compilers' PTX as `low` kernels.

`syntax` parses the text, `flow` cuts it into blocks, and `body` builds those in SSA form, inside
the frame that `kernel` makes. Each instruction becomes rows by a rule of `arithmetic`, `memory`,
`atomics`, `sync` or `mma`, and each op is located at its instruction.
"""
