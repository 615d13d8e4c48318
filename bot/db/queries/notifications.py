"""Queries for notifications."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from bot.db.models.notifications import Notification, PendingNotification
from bot.db.models.repositories import Backfill, Repository
from bot.db.models.runs import Run
from bot.db.statements import build_upsert


def insert_notification(
    session: Session, repository_id: int, topic: str, key: str, text: str, now: datetime
) -> int | None:
    """Insert a notification and return its id, or None if one with this `topic` and `key` exists."""
    insert = build_upsert(session, Notification).values(
        repository_id=repository_id, topic=topic, key=key, text=text, created_at=now
    )
    return session.scalar(insert.on_conflict_do_nothing().returning(Notification.id))


def find_latest_notification_key(session: Session, repository_id: int, topic: str) -> str | None:
    keys = select(Notification.key).filter_by(repository_id=repository_id, topic=topic)
    return session.scalar(keys.order_by(Notification.id.desc()).limit(1))


def list_pending_notifications(session: Session, channel: str, limit: int) -> Sequence[PendingNotification]:
    """List the oldest notifications that have yet to be sent to `channel`."""
    pending = select(PendingNotification).filter_by(channel=channel).order_by(PendingNotification.notification_id)
    return session.scalars(pending.options(joinedload(PendingNotification.notification)).limit(limit)).all()


def list_repositories_installed_before(session: Session, installed_before: datetime) -> Sequence[Repository]:
    repositories = select(Repository).filter_by(removed_at=None, archived=False).join(Backfill)
    return session.scalars(repositories.where(Backfill.started_at <= installed_before).order_by(Repository.id)).all()


def list_latest_base_runs(session: Session, run: Run, limit: int) -> Sequence[Run]:
    """List the runs of the workflow and base branch of `run` that passed or failed, newest first."""
    runs = select(Run).filter_by(
        repository_id=run.repository_id, on_base=True, branch=run.branch, workflow=run.workflow
    )
    decided = runs.where(Run.conclusion.in_(("success", "failure", "timed_out")))
    return session.scalars(decided.order_by(Run.created_at.desc(), Run.id.desc()).limit(limit)).all()
