"""The fake GitHub's HTTP routes."""
