"""Decides which repositories anyone may read without credentials."""

from bot.db.engine import Session
from bot.db.models.repositories import Repository
from bot.db.queries.repositories import find_repository_by_name, is_repository_public
from config.environment.settings import Settings


def find_public_repository(settings: Settings, session: Session, full_name: str) -> Repository | None:
    """Return the repository named `full_name` if it is public on github.com."""
    repository = None if settings.is_enterprise_host else find_repository_by_name(session, full_name)
    return repository if repository and is_repository_public(session, repository) else None
