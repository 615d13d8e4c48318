"""Recording jobs, and classifying them from stored history. Uses the database and no network."""
