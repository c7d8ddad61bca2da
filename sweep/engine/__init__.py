"""Maps any function over a grid into labelled cubes."""
