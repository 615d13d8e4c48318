"""The service's settings, from environment variables."""
