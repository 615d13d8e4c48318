"""`flakebot replay`: the verdicts that a past history would have had, offline."""

import gc
import json
from collections import Counter
from collections.abc import Iterable
from typing import Annotated

import typer

lazy from bot.history.replay import ReplayResult, replay_history
lazy from bot.history.replay_input import InvalidHistoryError, parse_history
lazy from bot.messages.markdown import format_count, truncate_to_line
lazy from bot.messages.verdicts import render_verdict_reason


def run_replay_command(
    history: Annotated[typer.FileBinaryRead, typer.Argument(help="Finished jobs as JSON lines, oldest first, or -.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each failed job.")] = False,
) -> None:
    """Classify each failed job of a past history as the service would have, offline."""
    gc.freeze()  # Exclude the libraries' permanent objects from garbage collection.
    try:
        (_print_json if as_json else _print_text)(replay_history(parse_history(history)))
    except InvalidHistoryError as error:
        typer.echo(f"Cannot replay this history: {error}", err=True)
        raise typer.Exit(1) from None


def _print_json(jobs: Iterable[ReplayResult]) -> None:
    for job in jobs:
        failures = [{"test": f.test, "verdict": v.label, "reason": render_verdict_reason(v)} for f, v in job.failures]
        decisions = {"excused": job.is_unrelated, "retry": job.retry_skip_reason is None}
        print(json.dumps({"id": job.job.id, **decisions, "failures": failures}))


def _print_text(jobs: Iterable[ReplayResult]) -> None:
    job_counts: Counter[bool] = Counter()
    for job in jobs:
        replayed, outcome = job.job, "excused" if job.is_unrelated else "needs a look"
        outcome += ", retry" if job.retry_skip_reason is None else ""
        change = f"pull request {replayed.pull.number}" if replayed.pull else replayed.branch
        print(truncate_to_line(f"{replayed.id}: {replayed.job} on {change}: {outcome}", 200))
        for failure, verdict in job.failures:
            print(f"  {verdict.label:<15}{truncate_to_line(failure.test or failure.headline or '(no output)', 200)}")
            print(f"  {'':<15}{render_verdict_reason(verdict)}")
        job_counts[job.is_unrelated] += 1
    print(f"{format_count(job_counts.total(), 'failed job')}, {job_counts[True]:,} excused")
