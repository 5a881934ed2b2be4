"""Vectors by name, for other programs."""
