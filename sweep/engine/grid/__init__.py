"""The axes and outputs of cubes, which cells are the same fit, and how a cube grows."""
