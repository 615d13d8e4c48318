"""Converts the commit statuses, check runs and uploads of external CI systems to builds, then to runs and jobs."""
