"""Fuzzy c-means and noise clustering."""
