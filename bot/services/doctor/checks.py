"""Runs all health checks."""

from collections.abc import Iterator

from bot.ci.registry import list_external_providers
from bot.db.queries.owner_settings import list_missing_owner_repositories
from bot.db.queries.repositories import list_repositories_with_invalid_settings
from bot.domain.text import replace_unprintable
from bot.services.doctor.github_app import check_github_app
from bot.services.doctor.infrastructure import check_broker, check_database, check_workers
from bot.services.runtime import Runtime
from config.repository.inheritance import get_owner_repository_name
from config.repository.settings import SETTINGS_PATH, list_validation_errors


def run_health_checks(runtime: Runtime) -> Iterator[tuple[str, list[str]]]:
    """Yield each component's name and problems. Skip those that are unused or depend on a failed one."""
    yield from check_github_app(runtime)
    yield "Database", (database_problems := list(check_database(runtime)))
    if runtime.settings.redis_url:
        yield "Broker", list(check_broker(runtime.settings.redis_url))
    if not database_problems:
        yield "Workers", list(check_workers(runtime))
        yield "Settings files", list(check_settings_files(runtime))
    for provider in list_external_providers(runtime.settings):
        yield provider.display_name, provider.check_connection()


def list_notes(runtime: Runtime) -> list[str]:
    """Return a note, which is not a problem, for each owner whose `.github` repository the App cannot read."""
    with runtime.session_factory() as session:
        return [
            f"The App cannot see {name}. Install it there to share one {SETTINGS_PATH} between repositories."
            for name in list_missing_owner_repositories(session)
        ]


def check_settings_files(runtime: Runtime) -> Iterator[str]:
    """Yield the first error of each invalid settings file, with its effect on the repository."""
    with runtime.session_factory() as session:
        repositories = list_repositories_with_invalid_settings(session)
    for repository in repositories:
        effect = (
            "flakebot is in a dry run there" if repository.lacks_valid_settings else "the last valid settings apply"
        )
        if get_owner_repository_name(repository.full_name) == repository.full_name:
            effect += ", also in the repositories that inherit it"
        for error in list_validation_errors(repository.invalid_settings_file)[:1]:
            message = replace_unprintable(str(error))
            yield f"{SETTINGS_PATH} of {repository.full_name} is invalid, so {effect}. {message}"
