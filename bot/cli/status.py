"""`flakebot status`."""

import json
from typing import Annotated

import typer

from bot.cli.runtime import exit_with_error
lazy from bot.client.api import ClientError, Json
lazy from bot.client.pull_requests import fetch_pull_request_status
lazy from bot.messages.markdown import convert_markdown_to_text, truncate_to_line

# For a status without `next_step`, as when no job has failed.
NEXT_STEPS = frozendict(
    {
        "fix": "fix the failures that this change caused, and push.",
        "wait": "wait for the running jobs.",
        "retry": "comment /retry on the pull request.",
        "update-branch": "update the branch from its base.",
        "inspect": "look at the failed jobs' logs.",
        "none": "nothing to do.",
    }
)


def run_status_command(
    pull_request: Annotated[
        str, typer.Argument(metavar="[OWNER/REPO#NUMBER | URL]", show_default="the current branch's")
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a pull request's verdicts and next action. Needs FLAKEBOT_URL and GITHUB_TOKEN."""
    try:
        status = fetch_pull_request_status(pull_request)
    except ClientError as error:
        exit_with_error(str(error))
    if as_json:
        print(json.dumps(status))
    else:
        _print_status(status)


def _print_status(status: Json) -> None:
    typer.secho(f"{status['repository']}#{status['pull']} at {status['commit'][:7]}", bold=True)
    for failure in status["failures"]:
        verdict = typer.style(failure["verdict"], fg="red" if failure["verdict"] == "new" else "yellow", bold=True)
        issue = f" (#{failure['issue']})" if failure["issue"] else ""
        typer.echo(f"\n{verdict} {truncate_to_line(failure['test'] or 'outside any test', 200)}{issue}")
        for detail in filter(None, (failure["error"], convert_markdown_to_text(failure["reason"]))):
            typer.echo(f"  {truncate_to_line(detail, 400)}")
    next_step = convert_markdown_to_text(status["next_step"] or NEXT_STEPS[status["action"]])
    typer.echo(f"\nNext: {truncate_to_line(next_step, 1000)}")
