"""The wait deriver's reading of a schedule: traces of a sample of its paths."""
