"""A small accelerator that lowdialect schedules, checks and simulates."""
