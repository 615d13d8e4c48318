"""The worker loop: claims tasks, runs their handlers, and applies the retry policy to errors."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy.exc import OperationalError, SQLAlchemyError
from sqlalchemy.orm import Session

from bot import clock
from bot.ci.provider import ProviderUnavailableError
from bot.db.models.repositories import Repository
from bot.db.models.tasks import Task
from bot.db.statements import select_by
from bot.db.transactions import commit_transaction, roll_back_transaction, transaction
from bot.downloads import shutdown_check
from bot.github.errors import GitHubRateLimitError, GitHubUnavailableError, RateLimitReservedError
from bot.github.reserve import reserved_fraction
from bot.notifications import NotificationError
from bot.services.context import RepositoryContext
from bot.services.repositories.settings import reload_settings
from bot.services.runtime import Runtime
from bot.services.webhooks.events import parse_delivery, sync_delivery_repository
from bot.tasks.metrics import trace_task
from bot.tasks.queue import (
    LEASE_DURATION,
    MAX_ATTEMPTS,
    LeaseLostError,
    claim_task,
    complete_task,
    fail_task,
    fence_commits,
    lock_repository_tasks,
    pause_installation,
    renew_lease,
    reschedule_task,
)
from bot.tasks.reserves import get_reserved_fraction
from bot.tasks.types import TaskType
from workers.handlers import GLOBAL_HANDLERS, REPOSITORY_HANDLERS, get_task_key

logger = logging.getLogger(__name__)

DEADLOCK_SQLSTATE = "40P01"  # PostgreSQL aborts one of the transactions, which can then be repeated at once.


def run_due_tasks(runtime: Runtime, should_stop: Callable[[], bool]) -> None:
    """Run tasks until none is due. Repositories are served round-robin, so that a busy one delays no other."""
    served_repository_ids: set[int] = set()
    task: Task | None = None
    with _keep_lease(runtime, lambda: task), shutdown_check.set(should_stop):
        while not should_stop():
            with runtime.session_factory() as session:
                task = claim_task(session, served_repository_ids) if served_repository_ids else None
                if not task:
                    served_repository_ids.clear()
                    task = claim_task(session)
                if not task:
                    return
                served_repository_ids.add(task.repository_id)
                with trace_task(task):
                    try:
                        _attempt_task(runtime, session, task)
                    except LeaseLostError as error:  # Closing the session rolls back its changes.
                        logger.warning("%s", error)


def _attempt_task(runtime: Runtime, session: Session, task: Task) -> None:
    try:
        if task.attempt_count > MAX_ATTEMPTS:
            raise RuntimeError(f"the task exceeded MAX_ATTEMPTS={MAX_ATTEMPTS}: the lease of its last attempt expired")
        _run_task(runtime, session, task)
    except LeaseLostError:
        raise
    except Exception as error:
        roll_back_transaction(session)
        with transaction(session):
            _handle_task_error(session, task, error)
    else:
        runtime.metrics.record_completion(task)


def _run_task(runtime: Runtime, session: Session, task: Task) -> None:
    """Run the handler of `task`, and commit its last changes together with the task's completion."""
    context = None
    with fence_commits(session, task):
        if task.task_type in GLOBAL_HANDLERS:
            GLOBAL_HANDLERS[task.task_type](runtime, session, task)
        else:
            with reserved_fraction.set(get_reserved_fraction(TaskType(task.task_type))):
                context = _run_repository_task(runtime, session, task)
    lock_repository_tasks(session, task.repository_id)
    complete_task(session, task)
    if context:
        context.write_pending_tasks()
    commit_transaction(session)


def _run_repository_task(runtime: Runtime, session: Session, task: Task) -> RepositoryContext:
    repository = select_by(session, Repository, id=task.repository_id).first()
    if task.task_type == TaskType.DELIVERY:
        sync_delivery_repository(runtime, session, parse_delivery(task.payload or ""))
    repository = repository or session.get_one(Repository, task.repository_id)  # A delivery creates its repository.
    context = RepositoryContext(runtime, session, repository, task=task)
    if not context.repository.removed_at and not context.repository.archived:
        if context.repository.settings is None:
            reload_settings(context)
        REPOSITORY_HANDLERS[task.task_type].run_task(context, task)
    return context


def _is_subject_deleted(session: Session, task: Task) -> bool:
    """Return whether the repository of `task`, or the row that its key identifies, no longer exists."""
    # A delivery creates its repository.
    if task.task_type not in REPOSITORY_HANDLERS or task.task_type == TaskType.DELIVERY:
        return False
    if not session.get(Repository, task.repository_id):
        return True
    model = REPOSITORY_HANDLERS[task.task_type].subject_model
    return model is not None and not session.get(model, int(get_task_key(task)))


def _handle_task_error(session: Session, task: Task, error: Exception) -> None:
    if isinstance(error, SQLAlchemyError) and _is_subject_deleted(session, task):
        complete_task(session, task)
    elif isinstance(error, OperationalError) and getattr(error.orig, "sqlstate", None) == DEADLOCK_SQLSTATE:
        logger.warning("%s %s was rolled back to resolve a deadlock", task.task_type, task.task_key)
        reschedule_task(session, task, clock.now())
    elif isinstance(error, RateLimitReservedError):
        reschedule_task(session, task, error.retry_at)
    elif isinstance(error, GitHubRateLimitError):
        logger.warning("installation %s is %s", task.installation_id, error)
        if task.installation_id:  # A global task has no installation to pause.
            pause_installation(session, task.installation_id, error.retry_at)
        reschedule_task(session, task, error.retry_at)
    else:
        is_transient = isinstance(
            error, GitHubUnavailableError | ProviderUnavailableError | NotificationError | OperationalError
        )
        logger.warning("%s %s failed: %s", task.task_type, task.task_key, error, exc_info=not is_transient)
        fail_task(session, task, f"{type(error).__name__}: {error}")


@contextmanager
def _keep_lease(runtime: Runtime, get_task: Callable[[], Task | None]) -> Iterator[None]:
    """Renew the lease on the task that `get_task` returns, from a background thread, until the block ends."""
    is_finished = threading.Event()

    def renew_periodically() -> None:
        while not is_finished.wait(LEASE_DURATION.total_seconds() / 4):
            if not (task := get_task()):
                continue
            try:
                with runtime.session_factory.begin() as session:
                    renew_lease(session, task)
            except LeaseLostError:  # The task has just ended, or the worker's next commit reports the loss.
                continue
            except OperationalError as error:
                logger.warning("could not renew the lease on %s %s: %s", task.task_type, task.task_key, error)

    threading.Thread(target=renew_periodically, daemon=True).start()
    try:
        yield
    finally:
        is_finished.set()
