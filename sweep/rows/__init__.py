"""What a clustering says about the user's own rows: outliers, the number of clusters, and labelled tables."""
