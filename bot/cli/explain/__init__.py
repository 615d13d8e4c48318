"""`flakebot explain`."""
