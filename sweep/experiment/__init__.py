"""The robustness experiment: contaminate a dataset, fit a method, and measure the fit."""
