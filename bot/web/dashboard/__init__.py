"""The dashboard: HTML pages, and the same data as JSON."""
