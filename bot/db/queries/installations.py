"""Queries about installations and the repositories that they cover."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from bot.db.models.base import ColumnValues
from bot.db.models.repositories import SUSPENDED_UNTIL, Installation, Repository
from bot.db.statements import build_upsert


def list_active_installation_ids(session: Session) -> Sequence[int]:
    """List the installations that cover a stored repository."""
    return session.scalars(select(Repository.installation_id).filter_by(removed_at=None).distinct()).all()


def list_suspended_installation_ids(session: Session) -> Sequence[int]:
    return session.scalars(select(Installation.id).filter_by(paused_until=SUSPENDED_UNTIL)).all()


def list_installed_repository_ids(session: Session, installation_id: int) -> Sequence[int]:
    return session.scalars(select(Repository.id).filter_by(installation_id=installation_id, removed_at=None)).all()


def list_all_repository_ids(session: Session) -> Sequence[int]:
    """List every stored repository, including those removed from their installation."""
    return session.scalars(select(Repository.id)).all()


def upsert_repository_row(session: Session, repository_id: int, values: ColumnValues) -> None:
    statement = build_upsert(session, Repository).values({Repository.id: repository_id, **values})
    session.execute(statement.on_conflict_do_update(index_elements=["id"], set_=values))
    session.expire_all()


def mark_repositories_removed(
    session: Session, installation_id: int, repository_ids: Collection[int], now: datetime
) -> None:
    """Set `removed_at` on those of `repository_ids` that have not moved to another installation."""
    installed = update(Repository).filter_by(installation_id=installation_id, removed_at=None)
    session.execute(installed.where(Repository.id.in_(repository_ids)).values(removed_at=now))
