"""`flakebot stress`."""
