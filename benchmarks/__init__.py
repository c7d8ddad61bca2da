"""Side-by-side timings against the fastest peers. Run them with ``python -m benchmarks``."""
