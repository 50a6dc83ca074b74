"""Workarounds for xDSL: the syntax that it lacks or misprints, and every use of its private names.

When xDSL is upgraded, `test/compat` shows which of them broke. No code outside this package may
use a private name of xDSL.
"""
