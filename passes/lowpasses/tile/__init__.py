"""The analyses and rewrites of a tile program that the planner runs on each candidate."""
