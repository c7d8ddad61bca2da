"""Labelled summaries of stored cubes."""
