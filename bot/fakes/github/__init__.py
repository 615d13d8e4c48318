"""A stateful fake of GitHub: its object model, webhooks and HTTP API."""
