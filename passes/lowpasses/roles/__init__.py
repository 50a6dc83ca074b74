"""From a planned tile program to roles and rings: the passes that read its kernel config."""
