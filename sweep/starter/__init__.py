"""The config that ``sweep init --data`` writes for a table. Every guess in it has a comment."""
