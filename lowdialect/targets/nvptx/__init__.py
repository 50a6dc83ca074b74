"""NVIDIA: PTX instruction rows, what they mean, and the chips that run them."""
