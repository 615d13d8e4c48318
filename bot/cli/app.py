"""The Typer app. Commands import their dependencies lazily, so that `explain` starts without the service."""

from collections.abc import Callable
from typing import Annotated
lazy from importlib.metadata import version

import typer

from bot.cli.dead_letters import run_parked_command, run_unpark_command
from bot.cli.demo import run_demo_command
from bot.cli.doctor import run_doctor_command
from bot.cli.explain.command import run_explain_command
from bot.cli.flakes import run_flakes_command
from bot.cli.gate import run_gate_command
from bot.cli.mcp import run_mcp_command
from bot.cli.move_database import run_move_database_command
from bot.cli.replay import run_replay_command
from bot.cli.scan import run_scan_command
from bot.cli.status import run_status_command
from bot.cli.stress.command import run_stress_command
from bot.cli.token import run_token_command
from bot.cli.upload import run_upload_command

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"flakebot {version('flakebot')}")
        raise typer.Exit


VersionOption = Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")]


@app.callback()
def main(_version: VersionOption = False) -> None:
    """Tell flaky CI failures from real ones."""


def _add_command(panel: str, name: str, command: Callable[..., None], *, wraps_command: bool = False) -> None:
    """Register `command`. With `wraps_command`, options after the wrapped command belong to it, even without `--`."""
    app.command(name, rich_help_panel=panel, context_settings={"allow_interspersed_args": not wraps_command})(command)


_add_command("Trying it", "demo", run_demo_command)
_add_command("Trying it", "scan", run_scan_command)
_add_command("Trying it", "explain", run_explain_command)
_add_command("Trying it", "replay", run_replay_command)
_add_command("On a pull request", "status", run_status_command)
_add_command("On a pull request", "mcp", run_mcp_command)
_add_command("In a CI job", "gate", run_gate_command, wraps_command=True)
_add_command("In a CI job", "upload", run_upload_command)
_add_command("In a CI job", "stress", run_stress_command, wraps_command=True)
_add_command("Operating the service", "flakes", run_flakes_command)
_add_command("Operating the service", "doctor", run_doctor_command)
_add_command("Operating the service", "token", run_token_command)
_add_command("Operating the service", "parked", run_parked_command)
_add_command("Operating the service", "unpark", run_unpark_command)
_add_command("Operating the service", "move-database", run_move_database_command)
