"""What programs mean: the dialects, their algorithms, the targets and the simulator."""
