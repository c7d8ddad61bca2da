"""What is measured of each fit. `table.MEASURES` lists it all."""
