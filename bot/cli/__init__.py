"""The subcommands of `flakebot`."""
