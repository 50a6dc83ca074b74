"""Seeing a schedule: as JSON, as a page, and in brief on a terminal."""
