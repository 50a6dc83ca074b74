"""The simulator's NVIDIA warp."""
