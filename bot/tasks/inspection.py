"""Read-only queries about the state of the task queue."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from bot.db.models.tasks import Task
from bot.tasks.queue import IS_DUE
from bot.tasks.types import Priority, RowTaskType, TaskType


def has_task(session: Session, task_type: TaskType, task_key: str) -> bool:
    """Return whether the task is stored, in any state."""
    return session.scalar(select(Task.id).filter_by(task_type=task_type, task_key=task_key)) is not None


def is_task_pending(session: Session, task_type: TaskType, task_key: str) -> bool:
    return session.scalar(select(Task.due_at).filter_by(task_type=task_type, task_key=task_key)) is not None


def list_pending_row_ids(
    session: Session, task_type: RowTaskType, repository_id: int, row_ids: Iterable[int]
) -> set[int]:
    """Return those of `row_ids` whose task of `task_type` is waiting or leased."""
    ids_by_key = {f"{repository_id}/{row_id}": row_id for row_id in row_ids}
    pending_keys = select(Task.task_key).filter_by(task_type=task_type).where(Task.due_at.is_not(None))
    return {ids_by_key[key] for key in session.scalars(pending_keys.where(Task.task_key.in_(ids_by_key)))}


def find_oldest_due_time(session: Session, now: datetime) -> datetime | None:
    """Return the earliest `due_at` of the tasks that are due, excluding background tasks."""
    oldest = select(func.min(Task.due_at)).where(IS_DUE, Task.priority < Priority.BACKGROUND)
    return session.scalar(oldest, {"now": now})


def has_pending_deliveries(session: Session, repository_id: int) -> bool:
    deliveries = select(Task.id).filter_by(task_type=TaskType.DELIVERY, repository_id=repository_id)
    return session.scalar(deliveries.where(Task.due_at.is_not(None)).limit(1)) is not None
