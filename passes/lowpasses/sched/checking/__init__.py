"""The checker's own reading of a schedule.

With the wait deriver it shares only `SchedProgram`, which looks up names, and the ops' attributes.
"""
