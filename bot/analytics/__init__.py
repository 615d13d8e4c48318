"""Read-only queries for the dashboard and `flakebot flakes`. They return plain values."""
