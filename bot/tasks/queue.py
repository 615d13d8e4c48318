"""The task queue: webhook deliveries and the work that they cause, as rows that outlive any process or broker.

A row is unique by `task_type` and `task_key`. Requests for the same work therefore merge, and the lease on a row is
also the lock on the comment, issue or run that it updates.
"""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from uuid import uuid4

from sqlalchemy import BigInteger, Insert, Update, bindparam, case, delete, event, func, insert, literal, select, update
from sqlalchemy.orm import Session

from bot import clock, tracing
from bot.db.models.base import ColumnValues, UtcDateTime, build_parameters
from bot.db.models.repositories import Installation, Repository
from bot.db.models.tasks import Task
from bot.db.statements import build_dialect_insert, build_upsert
from bot.tasks.types import Priority, TaskType

LEASE_DURATION = timedelta(seconds=20)
MAX_ATTEMPTS = 15
MAX_BACKOFF = timedelta(minutes=15)
PROBE_BYTES = 64 * 1024  # Larger than a typical delivery.

# These statements run for every task, and building one costs more than executing it.
PAUSED_INSTALLATION_IDS = select(Installation.id).where(Installation.paused_until > bindparam("now"))
IS_DUE = (Task.due_at <= bindparam("now")) & Task.installation_id.not_in(PAUSED_INSTALLATION_IDS)
_SELECT_DUE = select(Task.id).where(IS_DUE).limit(1).with_for_update(skip_locked=True)
_SELECT_EXPIRED_LEASE = _SELECT_DUE.where(Task.lease_token.is_not(None))
_SELECT_MOST_URGENT = _SELECT_DUE.order_by(Task.priority, Task.due_at)
_SELECT_NEXT = select(func.coalesce(_SELECT_EXPIRED_LEASE.scalar_subquery(), _SELECT_MOST_URGENT.scalar_subquery()))
_SELECT_FROM_OTHER_REPOSITORY = _SELECT_MOST_URGENT.where(
    (Task.priority == Priority.COMMAND)
    | ((Task.priority < Priority.BACKGROUND) & Task.repository_id.not_in(bindparam("skipped_ids", expanding=True)))
)
_ACQUIRE_LEASE = (
    update(Task)
    .where(Task.id == bindparam("task_id"), Task.due_at <= bindparam("now"))
    .values(lease_token=bindparam("token"), due_at=bindparam("expires_at"), attempt_count=Task.attempt_count + 1)
    # A claim beyond the last attempt does not run the handler, so it does not satisfy an earlier enqueue.
    .values(requeue_at=case((Task.attempt_count >= MAX_ATTEMPTS, Task.requeue_at)))
    .returning(*Task.__table__.columns)
)
_HOLDS_LEASE = (Task.id == bindparam("task_id")) & (Task.lease_token == bindparam("token"))
_UPDATE_LEASED = update(Task).where(_HOLDS_LEASE)
_UPDATE_AND_REQUEUE = _UPDATE_LEASED.values(due_at=Task.requeue_at)
# On PostgreSQL, FOR KEY SHARE blocks a claim until the commit, but not an enqueue or a lease renewal.
_CHECK_LEASE = select(Task.id).where(_HOLDS_LEASE).with_for_update(read=True, key_share=True)
_LOCK_TASKS = select(func.pg_advisory_xact_lock(bindparam("repository_id", type_=BigInteger)))


class LeaseLostError(Exception):
    """The worker's lease on a task expired, and another worker claimed the task."""

    def __init__(self, task: Task) -> None:
        super().__init__(f"the lease on task {task.task_type} {task.task_key} expired and another worker claimed it")


def lock_repository_tasks(session: Session, repository_id: int) -> None:
    """Flush `session`, and exclude other writers of the repository's tasks until the transaction ends.

    A transaction that writes several tasks calls this first. With task rows locked last, and by one transaction at a
    time, they cause no deadlock on PostgreSQL. SQLite has only one writer.
    """
    session.flush()
    if session.get_bind().dialect.name == "postgresql":
        session.connection().execute(_LOCK_TASKS, {"repository_id": repository_id})


def enqueue_global_task(
    session: Session, task_type: TaskType, task_key: object = "", due_at: datetime | None = None
) -> None:
    """Enqueue a task that belongs to no repository, and is not delayed by any installation's pause."""
    insert_task(
        session,
        task_type=task_type,
        task_key=str(task_key),
        installation_id=0,
        repository_id=0,
        priority=task_type.priority,
        is_unique=False,
        due_at=due_at or clock.now(),
    )


def enqueue_repository_task(
    session: Session,
    repository: Repository,
    task_type: TaskType,
    task_key: int | str,
    *,
    due_at: datetime | None = None,
    payload: str | None = None,
    reset_backoff: bool = False,
    is_bulk: bool = False,
) -> None:
    """Enqueue a task of `repository`. A task with a `payload` runs at most once for its `task_key`.

    `is_bulk` lowers a live task to `Priority.BULK`.
    """
    is_demoted = is_bulk and task_type.priority in (Priority.PUBLISH, Priority.LIVE)
    insert_task(
        session,
        task_type=task_type,
        task_key=f"{repository.id}/{task_key}",
        installation_id=repository.installation_id,
        repository_id=repository.id,
        priority=Priority.BULK if is_demoted else task_type.priority,
        is_unique=payload is not None,
        due_at=due_at or clock.now(),
        payload=payload,
        reset_backoff=reset_backoff,
    )


def insert_task(
    session: Session,
    *,
    task_type: str,
    task_key: str,
    installation_id: int,
    repository_id: int,
    priority: int,
    is_unique: bool,
    due_at: datetime,
    payload: str | None = None,
    reset_backoff: bool = False,
) -> None:
    """Enqueue a task, or merge it into the row with the same `task_type` and `task_key` at the earlier `due_at`.

    A merged task has the more urgent `priority`.

    With `is_unique`, an existing row is left unchanged. A task in backoff keeps its due time, so that events during an
    outage do not use up its attempts, unless `reset_backoff` is set, which also resets the attempt count.
    """
    now = clock.now()
    trace = tracing.current_context.get() if due_at <= now else tracing.EMPTY_CONTEXT
    values: ColumnValues = {
        Task.task_type: task_type,
        Task.task_key: task_key,
        Task.installation_id: installation_id,
        Task.repository_id: repository_id,
        Task.priority: priority,
        Task.payload: payload,
        Task.delivery_id: trace.delivery_id,
        Task.received_at: trace.received_at,
        Task.due_at: due_at,
        Task.created_at: now,
    }
    statement = _build_enqueue_statement(session.get_bind().dialect.name, is_unique, reset_backoff)
    session.connection().execute(statement, build_parameters(values))


def claim_task(session: Session, skipped_repository_ids: Collection[int] = ()) -> Task | None:
    """Lease and return the most urgent due task, or None. A task whose lease has expired precedes any backlog.

    With `skipped_repository_ids`, only commands and the live tasks of other repositories are eligible.
    """
    now, task = clock.now(), None
    parameters = {"now": now, "skipped_ids": list(skipped_repository_ids)}
    query = _SELECT_FROM_OTHER_REPOSITORY if skipped_repository_ids else _SELECT_NEXT
    while not task and (task_id := session.connection().scalar(query, parameters)):
        lease = {"task_id": task_id, "now": now, "token": uuid4().hex, "expires_at": now + LEASE_DURATION}
        if row := session.connection().execute(_ACQUIRE_LEASE, lease).first():
            task = Task(**row._asdict())  # It stays outside of the session.
    session.commit()
    return task


@contextmanager
def fence_commits(session: Session, task: Task) -> Iterator[None]:
    """Make every commit of `session` in the block raise `LeaseLostError` if another worker has claimed `task`."""

    def check_lease(_: Session) -> None:
        session.flush()  # On SQLite, only the write lock keeps a claim from falling between the check and the commit.
        if not session.connection().scalar(_CHECK_LEASE, {"task_id": task.id, "token": task.lease_token}):
            raise LeaseLostError(task)

    event.listen(session, "before_commit", check_lease)
    try:
        yield
    finally:
        event.remove(session, "before_commit", check_lease)


def renew_lease(session: Session, task: Task) -> None:
    _update_leased_task(session, task, _UPDATE_LEASED, {Task.due_at: clock.now() + LEASE_DURATION})


def complete_task(session: Session, task: Task) -> None:
    """Release the lease on `task`. It runs again only if it was enqueued during the lease."""
    values: ColumnValues = {Task.lease_token: None, Task.attempt_count: 0, Task.error: None, Task.payload: None}
    _update_leased_task(session, task, _UPDATE_AND_REQUEUE, values)


def reschedule_task(session: Session, task: Task, due_at: datetime) -> None:
    """Release the lease on `task` and set its `due_at`, without counting the attempt."""
    values: ColumnValues = {Task.lease_token: None, Task.due_at: due_at, Task.attempt_count: task.attempt_count - 1}
    _update_leased_task(session, task, _UPDATE_LEASED, values)


def fail_task(session: Session, task: Task, error: str) -> None:
    """Release `task` with exponential backoff, or dead-letter it after `MAX_ATTEMPTS`.

    If it was enqueued during its last attempt, or with `reset_backoff` during any, it restarts from attempt 0.
    """
    values: ColumnValues = {Task.lease_token: None, Task.error: error}
    if task.attempt_count >= MAX_ATTEMPTS:
        _update_leased_task(session, task, _UPDATE_AND_REQUEUE, values | {Task.attempt_count: 0})
    else:
        retry_at = clock.now() + min(timedelta(seconds=2 ** (task.attempt_count - 1)), MAX_BACKOFF)
        due_at = case((Task.attempt_count == 0, Task.requeue_at), else_=literal(retry_at, UtcDateTime))
        _update_leased_task(session, task, _UPDATE_LEASED.values(due_at=due_at), values)


def pause_installation(session: Session, installation_id: int, until: datetime) -> None:
    """Hold the installation's tasks until `until`, unless they are already paused for longer."""
    upsert = build_upsert(session, Installation).values(id=installation_id, paused_until=until)
    later = case((Installation.paused_until > until, Installation.paused_until), else_=upsert.excluded.paused_until)
    session.execute(upsert.on_conflict_do_update(index_elements=["id"], set_={Installation.paused_until: later}))


def resume_installation(session: Session, installation_id: int, paused_until: datetime) -> None:
    """End the installation's pause if it lasts until `paused_until`. Any other pause, such as a rate limit's, stays."""
    paused = update(Installation).filter_by(id=installation_id, paused_until=paused_until)
    session.execute(paused.values(paused_until=None))


def probe_storage(session: Session) -> None:
    """Store and delete a row of a delivery's size. Raises `DBAPIError` if the database is full or read-only.

    The insert has its own commit, because SQLite never writes the pages of a row deleted in the same transaction.
    """
    task_type, task_key = "storage_probe", uuid4().hex
    session.execute(
        insert(Task).values(
            task_type=task_type,
            task_key=task_key,
            installation_id=0,
            repository_id=0,
            priority=Priority.BACKGROUND,
            created_at=clock.now(),
            payload=secrets.token_hex(PROBE_BYTES // 2),
        )
    )
    session.commit()
    session.execute(delete(Task).where(Task.task_type == task_type, Task.task_key == task_key))
    session.commit()


def is_queue_idle(session: Session) -> bool:
    """Return whether no task is due or leased."""
    active_task = select(Task.id).where(IS_DUE | Task.lease_token.is_not(None)).limit(1)
    return not session.scalar(active_task, {"now": clock.now()})


def _update_leased_task(session: Session, task: Task, statement: Update, values: ColumnValues) -> None:
    """Execute `statement` on `task`, or raise `LeaseLostError`."""
    parameters = {"task_id": task.id, "token": task.lease_token, **build_parameters(values)}
    if not session.connection().execute(statement, parameters).rowcount:
        raise LeaseLostError(task)


@cache
def _build_enqueue_statement(dialect: str, is_unique: bool, reset_backoff: bool) -> Insert:
    upsert = build_dialect_insert(dialect, Task)
    if is_unique:
        return upsert.on_conflict_do_nothing()
    keeps_trace = (
        Task.lease_token.is_(None) & (Task.due_at <= upsert.excluded.created_at) & Task.received_at.is_not(None)
    )
    keeps_due_time = Task.lease_token.is_not(None) | (Task.due_at < upsert.excluded.due_at)
    if not reset_backoff:
        keeps_due_time |= (Task.attempt_count > 0) & Task.due_at.is_not(None)
    is_waiting = Task.due_at.is_not(None) & (Task.lease_token.is_(None) | Task.requeue_at.is_not(None))
    keeps_priority = is_waiting & (Task.priority < upsert.excluded.priority)
    merged_values = {
        Task.priority: case((keeps_priority, Task.priority), else_=upsert.excluded.priority),
        Task.delivery_id: case((keeps_trace, Task.delivery_id), else_=upsert.excluded[Task.delivery_id.key]),
        Task.received_at: case((keeps_trace, Task.received_at), else_=upsert.excluded[Task.received_at.key]),
        Task.due_at: case((keeps_due_time, Task.due_at), else_=upsert.excluded.due_at),
        Task.attempt_count: 0 if reset_backoff else Task.attempt_count,
        Task.requeue_at: case(
            (Task.requeue_at < upsert.excluded.due_at, Task.requeue_at), else_=upsert.excluded.due_at
        ),
        Task.installation_id: upsert.excluded.installation_id,
    }
    return upsert.on_conflict_do_update(index_elements=[Task.task_type, Task.task_key], set_=merged_values)
