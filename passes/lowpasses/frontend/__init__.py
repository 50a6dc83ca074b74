"""The front end: finds the matmuls and epilogues in a function of `linalg` ops."""
