"""Printing flakes with their cost in CI time."""

import json
from collections.abc import Sequence
from typing import Annotated

import typer
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

lazy from bot.analytics.flake_list import FlakeSummary
lazy from bot.messages.durations import format_duration
lazy from bot.messages.markdown import truncate_to_line
lazy from bot.messages.summary import FlakeCost

JsonOption = Annotated[bool, typer.Option("--json", help="Print one line of JSON for each flake.")]
LimitOption = Annotated[int, typer.Option("--limit", min=1, help="How many to show.")]


def print_flake_costs(costs: Sequence[FlakeCost], source: str, as_json: bool) -> None:
    if as_json:
        for cost in costs:
            print(json.dumps({"test": cost.failure.test, "error": cost.failure.headline} | _serialize_statistics(cost)))
    elif costs:
        rows = [(cost.failure.test or "", [cost.failure.headline], cost) for cost in costs]
        print_flake_table(f"The costliest flakes in {source}", rows)
    else:
        print(f"No test failed and then passed on the same code in {source}.")


def _serialize_statistics(cost: FlakeCost) -> dict[str, object]:
    return {
        "failures": cost.failure_count,
        "recovered": cost.recovered_count,
        "pulls": cost.pull_request_count,
        "seconds": cost.lost_seconds,
        "issue": cost.issue_number,
    }


def print_flake_table(title: str, rows: Sequence[tuple[str, list[str], FlakeCost | FlakeSummary]]) -> None:
    """Print a table of `rows`, each with a name, the lines to show below it, and the statistics."""
    headings = ("Failed", "Passed\nre-run", "Pull\nrequests", "CI time\nlost")
    number_columns = (Column(heading, justify="right") for heading in headings)
    table = Table(Column("Flake", overflow="fold"), *number_columns, title=Text(title), box=box.SIMPLE)
    for name, lines, cost in rows:
        flake = Text.assemble(
            truncate_to_line(name, 200), *((f"\n{truncate_to_line(line, 100)}", "dim") for line in lines)
        )
        table.add_row(
            flake,
            str(cost.failure_count),
            str(cost.recovered_count),
            str(cost.pull_request_count),
            format_duration(cost.lost_seconds),
        )
    Console().print(table)
