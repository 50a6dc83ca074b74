"""The passes that take `low` code for AMD GPUs to finished machine instructions."""
