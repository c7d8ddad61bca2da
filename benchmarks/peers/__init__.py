"""Plain NumPy versions of the methods, written with care, to time ours against."""
