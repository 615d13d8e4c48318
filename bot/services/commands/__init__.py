"""Slash commands in comments. A new command is one handler, listed in `handlers`."""
