"""`flakebot move-database`: from SQLite to PostgreSQL."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.runtime import exit_with_error, open_runtime
lazy from bot.db.sqlite_to_postgres import DatabaseCopyError, copy_database
lazy from config.environment.settings import SQLITE_FILE_NAME

SourceArgument = Annotated[
    Path | None, typer.Argument(help="The SQLite file.", show_default="the one in FLAKEBOT_HOME")
]


def run_move_database_command(source: SourceArgument = None) -> None:
    """Copy the SQLite database into the empty PostgreSQL database at DATABASE_URL."""
    with open_runtime() as runtime:
        if runtime.engine.dialect.name != "postgresql":
            exit_with_error("Set DATABASE_URL to the PostgreSQL database that the data should go to.")
        source = source or runtime.settings.home / SQLITE_FILE_NAME
        try:
            typer.echo(f"Copied {copy_database(source, runtime.engine):,} rows. {source} is no longer needed.")
        except DatabaseCopyError as error:
            exit_with_error(str(error))
