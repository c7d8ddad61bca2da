"""Searches for the outliers that hurt a fit most, and for the fewest that break it."""
