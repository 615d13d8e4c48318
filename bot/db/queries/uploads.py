"""Stores the uploads of CI jobs."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from bot.db.models.base import ColumnValues
from bot.db.models.builds import Upload
from bot.db.statements import build_upsert


def count_commit_uploads(session: Session, repository_id: int, commit: str) -> int:
    return session.scalar(select(func.count(Upload.id)).filter_by(repository_id=repository_id, commit=commit)) or 0


def insert_upload(session: Session, values: ColumnValues) -> bool:
    """Insert an upload, and return False if its commit already has one with the same digest."""
    insert = build_upsert(session, Upload).values(values).on_conflict_do_nothing()
    return session.scalar(insert.returning(Upload.id)) is not None
