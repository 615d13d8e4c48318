"""`flakebot mcp`."""

from importlib.util import find_spec

from bot.cli.runtime import exit_with_error
lazy from bot.cli.mcp_server import create_mcp_server


def run_mcp_command() -> None:
    """Serve verdicts, flakes and `explain` to a coding agent over stdio. Read-only."""
    if not find_spec("mcp"):
        exit_with_error("This needs the `mcp` extra. Install flakebot again as '.[mcp]', with pip, pipx or uv.")
    create_mcp_server().run()
