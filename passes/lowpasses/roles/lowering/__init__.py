"""From a tile program with all its decisions to a logical `sched.kernel`.

The program is walked once for each role. Nothing is decided here.
"""
