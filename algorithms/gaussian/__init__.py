"""Clusters that each have a covariance matrix, fitted by likelihood under a bound on their eigenvalues."""
