"""Clustering on the graph that joins each point to its nearest neighbours."""
