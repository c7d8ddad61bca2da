"""What every method shares: results, argument checks, compilation, seeding, the alternating loop."""
