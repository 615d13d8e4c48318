"""A repository's settings, from `.github/flakebot.yml`."""
