"""`flakebot token`."""

from typing import Annotated

import typer

from bot.cli.runtime import RepositoryArgument, get_installed_repository, open_runtime
lazy from bot.db.queries.repositories import create_token, revoke_tokens


def run_token_command(
    repository: RepositoryArgument,
    revoke: Annotated[bool, typer.Option("--revoke", help="Revoke all of its tokens instead.")] = False,
) -> None:
    """Make a FLAKEBOT_TOKEN for one repository's CI jobs. It is shown only this once."""
    with open_runtime() as runtime, runtime.session_factory.begin() as session:
        repository_id = get_installed_repository(session, repository).id
        output = (
            f"Tokens revoked: {revoke_tokens(session, repository_id)}"
            if revoke
            else create_token(session, repository_id)
        )
    typer.echo(output)
