"""A read-only client of the service's JSON API, for `flakebot status` and `flakebot mcp`."""
