"""`flakebot scan`."""

import os
import re
from typing import Annotated

import typer
lazy from rich.console import Console
lazy from rich.progress import Progress

from bot.cli.costs import JsonOption, LimitOption, print_flake_costs
from bot.cli.runtime import RepositoryArgument, exit_with_error
lazy from bot.github.errors import GitHubClientError, GitHubNotFoundError, GitHubRateLimitError, GitHubUnavailableError
lazy from bot.services.repositories.scan import RepositoryScan, open_repository_scan
lazy from config.environment.fields import DEFAULT_GITHUB_API_URL

_REPOSITORY_PATTERN = re.compile(
    r"(?:https?://(?:www\.)?(?P<host>[^/]+)/)?(?P<repository>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


def run_scan_command(
    repository: RepositoryArgument,
    days: Annotated[int, typer.Option("--days", min=1, max=90, help="How far back to look.")] = 30,
    limit: LimitOption = 15,
    as_json: JsonOption = False,
) -> None:
    """Find a repository's worst flakes in its past Actions runs. Read-only; needs GITHUB_TOKEN but no App."""
    name = _REPOSITORY_PATTERN.fullmatch(repository.strip()) or exit_with_error("Write the repository as OWNER/REPO.")
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not token:
        exit_with_error(
            "Set GITHUB_TOKEN to a token that can read the repository's Actions, as in GITHUB_TOKEN=$(gh auth token)."
        )
    api_url = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or DEFAULT_GITHUB_API_URL
    repository = name["repository"]
    if name["host"] and name["host"].lower() not in api_url.lower():  # Its token must not go to another GitHub.
        exit_with_error(f"Set GITHUB_API_URL to the API of {name['host']}, as in https://{name['host']}/api/v3.")
    try:
        with open_repository_scan(api_url, token, repository, days) as scan:
            stop_reason = _run_with_progress(scan, days)
            costs, day_count = scan.list_flakes_by_cost(limit), scan.covered_day_count if stop_reason else days
            print_flake_costs(
                costs, f"{scan.progress.run_count:,} runs of {repository} in {day_count:.3g} days", as_json
            )
    except GitHubNotFoundError:
        exit_with_error(f"GitHub has no repository {repository} that this token can read.")
    except (GitHubClientError, GitHubRateLimitError, GitHubUnavailableError) as error:
        exit_with_error(f"The request to GitHub failed: {error}")
    if stop_reason:
        exit_with_error(f"Stopped early, so older runs are left out: {stop_reason}")


def _run_with_progress(scan: RepositoryScan, days: int) -> str:
    """Run `scan` to its end, and return the reason if it stopped early."""
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Reading runs (Ctrl-C shows what is found so far)", total=days)
        try:
            while scan.run_step():
                progress.update(task, completed=scan.covered_day_count)
        except (GitHubRateLimitError, GitHubUnavailableError, KeyboardInterrupt) as error:
            return str(error) or "interrupted"
    return ""
