"""The Zarr store: its format, its one writer, and reading it back."""
