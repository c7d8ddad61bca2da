"""Methods that work on a Gram matrix, and the pre-images of their centroids."""
