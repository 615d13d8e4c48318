"""`flakebot gate`."""

from pathlib import Path
from typing import Annotated

import typer

lazy from bot.cli.gate_runner import run_tests_with_quarantine


def run_gate_command(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="One test command, not a chain of steps.")
    ],
    report: Annotated[
        list[Path] | None, typer.Option("--report", help="A test report, or a directory of them, that it writes.")
    ] = None,
    repository: Annotated[str, typer.Option("--repository", envvar="GITHUB_REPOSITORY", metavar="OWNER/REPO")] = "",
) -> None:
    """Run a test command in CI, and pass if only quarantined failures made it fail."""
    raise typer.Exit(run_tests_with_quarantine(command, report or [], repository))
