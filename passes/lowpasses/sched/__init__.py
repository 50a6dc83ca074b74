"""Passes on op schedules. They see descriptors, SSA uses and buffer accesses, and no kernel."""
