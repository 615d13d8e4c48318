"""A repository's audit records and its unfinished tasks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, and_, case, func, or_, select, union_all
from sqlalchemy.orm import Session

from bot.analytics.flake_list import get_failure_display_name
from bot.analytics.pagination import Page, Pagination
from bot.db.models.failures import FailureGroup
from bot.db.models.repositories import Activity, Repository
from bot.db.models.tasks import Task
from bot.history.visibility import hide_private_output
from bot.tasks.types import TaskType


@dataclass(frozen=True)
class ActivityEvent:
    created_at: datetime
    actor: str | None  # None for the bot
    action: str
    reason: str
    pull_number: int | None
    flake_id: int | None
    flake_name: str | None


@dataclass(frozen=True)
class PendingTaskSummary:
    task_type: str
    state: str  # queued, scheduled, retrying or parked
    count: int
    due_at: datetime | None
    error_type: str | None  # The message is only for the operator.


def list_activity_events(
    session: Session,
    repository: Repository,
    pagination: Pagination,
    *,
    flake_id: int | None = None,
    pull_number: int | None = None,
) -> Page[ActivityEvent]:
    """Return the events of the repository, or of one flake or pull request, newest first."""
    records = select(Activity).filter_by(repository_id=repository.id)
    if flake_id is not None:
        records = records.filter_by(failure_group_id=flake_id)
    if pull_number is not None:
        records = records.filter_by(pull_number=pull_number)
    rows, total = pagination.load_rows(session, records.order_by(Activity.created_at.desc(), Activity.id.desc()))
    group_ids = {row.failure_group_id for row in rows if row.failure_group_id}
    examples = session.execute(select(FailureGroup.id, FailureGroup.example).where(FailureGroup.id.in_(group_ids)))
    names = {
        group_id: get_failure_display_name(hide_private_output(repository, example)) for group_id, example in examples
    }
    return pagination.build_page([_build_event(row, names.get(row.failure_group_id)) for row in rows], total)


def list_task_backlog(session: Session, repository: Repository, now: datetime) -> list[PendingTaskSummary]:
    """Summarize the tasks that are due or have failed."""
    return [tasks for tasks in _summarize_tasks(session, repository, now) if tasks.state != "scheduled"]


def list_tasks_for_keys(
    session: Session, repository: Repository, now: datetime, task_keys: Mapping[TaskType, Iterable[object]]
) -> list[PendingTaskSummary]:
    """Summarize the unfinished tasks with `task_keys`, and the unprocessed deliveries, which may concern them."""
    conditions = (
        and_(Task.task_type == task_type, Task.task_key.in_([f"{repository.id}/{key}" for key in keys]))
        for task_type, keys in task_keys.items()
    )
    return _summarize_tasks(session, repository, now, or_(Task.task_type == TaskType.DELIVERY, *conditions))


def _build_event(row: Activity, flake_name: str | None) -> ActivityEvent:
    return ActivityEvent(
        row.created_at, row.actor, row.action, row.reason, row.pull_number, row.failure_group_id, flake_name
    )


def _summarize_tasks(
    session: Session, repository: Repository, now: datetime, *conditions: ColumnElement[bool]
) -> list[PendingTaskSummary]:
    state = case(
        (Task.due_at.is_(None), "parked"),
        (Task.error.is_not(None), "retrying"),
        (Task.lease_token.is_(None) & (Task.due_at > now), "scheduled"),
        else_="queued",
    )
    # Each side of the union has a partial index, so completed tasks are not read.
    unfinished_ids = union_all(*(select(Task.id).where(column.is_not(None)) for column in (Task.due_at, Task.error)))
    tasks = select(Task.task_type, state.label("state"), Task.due_at, Task.error).where(Task.id.in_(unfinished_ids))
    columns = tasks.where(Task.repository_id == repository.id, *conditions).subquery().c
    keys = (columns.task_type, columns.state)
    summaries = select(*keys, func.count(), func.min(columns.due_at), func.max(columns.error)).group_by(*keys)
    return [
        PendingTaskSummary(task_type, state, count, due_at, error and error.partition(":")[0])
        for task_type, state, count, due_at, error in session.execute(summaries.order_by(*keys))
    ]
