"""`flakebot flakes`."""

from typing import Annotated

import typer
lazy from pydantic_core import to_json

from bot.cli.costs import JsonOption, LimitOption, print_flake_table
from bot.cli.runtime import RepositoryArgument, get_installed_repository, open_runtime
lazy from bot import clock
lazy from bot.analytics.flake_list import FlakeFilter, FlakeQuery, FlakeSummary
lazy from bot.analytics.pagination import Pagination
lazy from bot.analytics.serialization import serialize_value


def run_flakes_command(
    repository: RepositoryArgument,
    search: Annotated[
        str, typer.Option("--search", help="Only those with these words in the test's name or the error.")
    ] = "",
    owner: Annotated[str, typer.Option("--owner", help="Only this user's or team's, or `nobody`.")] = "",
    limit: LimitOption = 15,
    as_json: JsonOption = False,
) -> None:
    """List a repository's flakes by what they cost in the last 30 days, as its dashboard does."""
    with open_runtime() as runtime, runtime.session_factory() as session:
        query = FlakeQuery(session, get_installed_repository(session, repository), clock.now())
        page, _ = query.load_page(FlakeFilter(search, owner), Pagination(1, limit))
    if as_json:
        for flake in page.items:
            print(to_json(serialize_value(flake), ensure_ascii=True).decode())
    elif page.items:
        title = f"The costliest flakes of {repository} in the last 30 days ({len(page.items):,} of {page.total:,})"
        print_flake_table(title, [(flake.name, [flake.error, _format_status(flake)], flake) for flake in page.items])
    else:
        print(f"{repository} has had no {'such ' if search or owner else ''}flake in the last 30 days.")


def _format_status(flake: FlakeSummary) -> str:
    parts = [
        flake.trend,
        *flake.owners,
        flake.issue_number and f"#{flake.issue_number}",
        flake.is_fixed and "fixed",
        flake.quarantined_until and f"quarantined until {flake.quarantined_until:%Y-%m-%d}",
    ]
    return ", ".join(part for part in parts if part)
