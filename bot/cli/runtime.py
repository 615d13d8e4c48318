"""Opening the runtime from a command, with clear messages for configuration errors."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

lazy from bot.db.engine import DBAPIError, Session
lazy from bot.db.models.repositories import Repository
lazy from bot.db.queries.repositories import find_repository_by_name
lazy from bot.services.runtime import Runtime
lazy from config.environment.settings import SettingsError, load_settings

SQLITE_URL_PREFIX = "sqlite:///"

RepositoryArgument = Annotated[str, typer.Argument(metavar="OWNER/REPO", show_default=False)]


@contextmanager
def open_runtime(*, needs_broker: bool = False) -> Iterator[Runtime]:
    try:
        settings = load_settings()
        if needs_broker and not settings.redis_url:
            exit_with_error("REDIS_URL is not set, and separate processes need it. Set it, or run `flakebot serve`.")
        yield Runtime(settings)
    except SettingsError as error:
        exit_with_error(str(error))
    except DBAPIError as error:
        exit_with_error(f"{_describe_database_error(settings.database_url)} Error: {error.orig}")
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EADDRNOTAVAIL):
            raise
        exit_with_error(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Set HOST or PORT.")


def get_installed_repository(session: Session, full_name: str) -> Repository:
    return find_repository_by_name(session, full_name) or exit_with_error(
        f"The App is not installed on {full_name}. Write it as OWNER/REPO."
    )


def _describe_database_error(database_url: str) -> str:
    if not database_url.startswith(SQLITE_URL_PREFIX):
        return "The database is not usable. Check DATABASE_URL, and run `flakebot release`."
    return (
        f"The database {database_url.removeprefix(SQLITE_URL_PREFIX)} is not usable. Set FLAKEBOT_HOME or DATABASE_URL "
        "as for the service. After an installation or an upgrade, run `flakebot serve` or `flakebot release` first."
    )


def exit_with_error(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(1)
