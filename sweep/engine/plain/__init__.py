"""The simplest experiment: call a function with each combination of its parameters, and store its results."""
