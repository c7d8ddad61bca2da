"""Clean datasets, their contamination, and the samples that methods are fitted to."""
