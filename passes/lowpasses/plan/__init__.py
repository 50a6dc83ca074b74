"""The planner: chooses tile sizes, stages, tile order and the rest, by a cost model."""
