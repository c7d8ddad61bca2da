"""Reading a config, and finding, fingerprinting and packing the functions that it names."""
