"""What AMD's hardware demands of a `low` kernel. The back end, emitter and simulator all ask.

`placed` reads allocated code, `inputs` says where a kernel's live-ins and arguments lie, and
`checks` and `timing` find what the assembler would let through.
"""
