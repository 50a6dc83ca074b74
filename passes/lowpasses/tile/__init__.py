"""From a planned `tile` op to the `sched.kernel` that computes it."""
