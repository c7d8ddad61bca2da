"""Methods that give each point to one centre: k-means and its robust relatives."""
