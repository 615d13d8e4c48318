"""`flakebot explain`: what failed in logs, reports and issues, and what to try. Offline."""

import sys
from pathlib import Path
from typing import Annotated

lazy import typer

lazy from bot.cli.explain.inputs import KnownFailureIndex, parse_input_paths
lazy from bot.cli.explain.output import print_explanation_json, print_explanation_text


def run_explain_command(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Logs, test reports, issues (*.md), zips, directories, or - for standard input."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each file.")] = False,
    known: Annotated[
        list[Path] | None, typer.Option("--known", help="Treat the failures in this path as known flakes.")
    ] = None,
) -> None:
    """Name and diagnose the failures in CI logs and test reports, offline."""
    examples = list(parse_input_paths(known or []))
    unreadable = [source for source in examples if source.error]
    for source in unreadable:
        typer.echo(f"--known {source.path}: {source.error}", err=True)
    known_failures, print_explanation = (
        KnownFailureIndex(examples),
        print_explanation_json if as_json else print_explanation_text,
    )
    for source in parse_input_paths(paths):
        print_explanation(source, known_failures)
        if source.error:
            unreadable.append(source)
    sys.exit(1 if unreadable else 0)
