"""Queries for the repositories that share an owner's settings."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.db.models.repositories import Repository
from bot.db.queries.repositories import find_repository_by_name
from config.repository.inheritance import get_owner_repository_name


def find_owner_repository(session: Session, repository: Repository) -> Repository | None:
    """Return the `.github` repository of the owner of `repository`, if the App is installed on it."""
    return find_repository_by_name(session, get_owner_repository_name(repository.full_name))


def list_other_repositories(session: Session, repository: Repository) -> Sequence[Repository]:
    """List the other repositories of the installation of `repository`, which all have the same owner."""
    installed = select(Repository).filter_by(installation_id=repository.installation_id, removed_at=None)
    return session.scalars(installed.where(Repository.id != repository.id).order_by(Repository.id)).all()


def list_missing_owner_repositories(session: Session) -> list[str]:
    """List the names of the `.github` repositories that the App is not installed on, for the owners that use it."""
    full_names = session.scalars(select(Repository.full_name).filter_by(removed_at=None)).all()
    return sorted(set(map(get_owner_repository_name, full_names)) - set(full_names))
