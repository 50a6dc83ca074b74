"""Op schedulers: the order of a loop body's ops, within one iteration and across iterations."""
