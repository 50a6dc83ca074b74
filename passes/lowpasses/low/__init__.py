"""Passes on `low`, for any descriptor set."""
