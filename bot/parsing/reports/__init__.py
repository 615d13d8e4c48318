"""Test reports, by format."""
