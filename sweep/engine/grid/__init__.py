"""From a study to the layout of its cubes and the fits that are still missing."""
