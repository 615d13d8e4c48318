"""Queries about stored workflow files."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy.orm import Session

from bot.db.models.runs import WorkflowFile
from bot.db.statements import build_upsert


def store_workflow_files(session: Session, repository_id: int, contents: Mapping[str, bytes], now: datetime) -> None:
    """Insert `contents`, which are keyed by blob SHA, or set `used_at` of those that are stored."""
    for blob_sha, content in contents.items():
        statement = build_upsert(session, WorkflowFile).values(
            repository_id=repository_id, blob_sha=blob_sha, content=content, used_at=now
        )
        key_columns = WorkflowFile.repository_id, WorkflowFile.blob_sha
        session.execute(statement.on_conflict_do_update(index_elements=key_columns, set_={WorkflowFile.used_at: now}))
