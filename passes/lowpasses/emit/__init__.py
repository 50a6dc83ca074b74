"""Emitters: finished IR to assembly text and code objects."""
