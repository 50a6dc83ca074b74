"""Tile schedulers: which block computes which output tile, and over which K tiles."""
