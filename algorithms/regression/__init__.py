"""Linear regression that withstands outliers."""
