"""The command-line tools, `low-opt` and `low-run`."""
