"""Clustering by matrix factorisation."""
