"""The command line of `flakebot stress`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.stress.options import StressOptions
lazy from bot.cli.stress.runner import run_stress

SECONDS_BY_UNIT = frozendict({"": 1, "s": 1, "m": 60, "h": 3600})
MAX_PROCESS_COUNT = 1024


def parse_duration(text: str) -> float:
    """Return the seconds in `90`, `1.5s`, `10m` or `2h`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?|\.\d+) ?([smh]?)", text.strip().lower())
    if not match or not float(match[1]):
        raise typer.BadParameter(f"{text!r} is not a positive duration, such as 90s, 10m or 2h")
    return float(match[1]) * SECONDS_BY_UNIT[match[2]]


def run_stress_command(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The test command to repeat.")],
    run_count: Annotated[
        int | None, typer.Option("--runs", min=1, metavar="N", help="The most runs: 100, or 500 with --baseline.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option("--baseline", metavar="REF", help="Verify a fix against the unfixed commit REF.")
    ] = None,
    parallel_count: Annotated[
        int, typer.Option("--parallel", min=1, max=MAX_PROCESS_COUNT, metavar="N", help="Runs at the same time.")
    ] = 1,
    time_limit_seconds: Annotated[
        float | None,
        typer.Option("--time-limit", parser=parse_duration, metavar="DURATION", help="Stop after this, such as 10m."),
    ] = None,
    timeout_seconds: Annotated[
        float | None,
        typer.Option("--timeout", parser=parse_duration, metavar="DURATION", help="Kill and fail a longer run."),
    ] = None,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failed run.")] = False,
    cpu_load_count: Annotated[
        int,
        typer.Option("--cpu-load", min=0, max=MAX_PROCESS_COUNT, metavar="N", help="Busy processes, to provoke races."),
    ] = 0,
    output_directory: Annotated[
        Path | None, typer.Option("--output-directory", file_okay=False, help="Where to keep failed runs' output.")
    ] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="Replace {tests} with the tests that the pull request changes or fixes.")
    ] = False,
    since: Annotated[
        str | None, typer.Option("--since", metavar="REF", help="The base branch for --changed, outside Actions.")
    ] = None,
    include_globs: Annotated[
        list[str] | None, typer.Option("--include", metavar="GLOB", help="The test files that --changed may select.")
    ] = None,
    exclude_globs: Annotated[
        list[str] | None, typer.Option("--exclude", metavar="GLOB", help="Files that --changed never selects.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Repeat a test command, to measure a flake or to verify its fix."""
    if changed and baseline is not None:
        raise typer.BadParameter("it cannot be combined with --changed", param_hint="--baseline")
    if not changed and (since or include_globs or exclude_globs or "{tests}" in command):
        raise typer.BadParameter("{tests}, --since, --include and --exclude need --changed")
    options = StressOptions(
        command=command,
        run_count=run_count,
        baseline=baseline,
        parallel_count=parallel_count,
        time_limit_seconds=time_limit_seconds,
        timeout_seconds=timeout_seconds,
        fail_fast=fail_fast,
        cpu_load_count=cpu_load_count,
        output_directory=output_directory,
        changed=changed,
        since=since,
        include_globs=include_globs or [],
        exclude_globs=exclude_globs or [],
        as_json=as_json,
    )
    raise typer.Exit(run_stress(options))
