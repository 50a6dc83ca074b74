"""The simulator's AMD wave."""
