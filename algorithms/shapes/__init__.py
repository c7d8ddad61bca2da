"""Fuzzy clustering with prototypes other than points: ellipsoids, lines, shells."""
