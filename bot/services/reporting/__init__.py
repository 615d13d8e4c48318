"""Publishing results on a pull request: its comment and the `flakebot` check."""
