"""The unit of work that services operate on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, overload

from pydantic import BaseModel

from bot import clock
from bot.ci.provider import Provider
from bot.ci.registry import create_provider
from bot.db.engine import Session
from bot.db.models.failures import FailureGroup
from bot.db.models.repositories import Activity, Repository
from bot.db.models.runs import Run
from bot.db.models.tasks import Task
from bot.db.transactions import is_in_transaction, lock_repository, transaction
from bot.github.repository import RepositoryApi
from bot.parsing.redaction import redact_secrets
from bot.services.runtime import Runtime
from bot.tasks.queue import enqueue_repository_task, lock_repository_tasks
from bot.tasks.types import (
    CommitTaskType,
    KeylessTaskType,
    NumberTaskType,
    PayloadTaskType,
    Priority,
    RowTaskType,
    TaskType,
)
from config.repository.settings import RepositorySettings, deserialize_repository_settings

MAX_COALESCING_DELAY = timedelta(seconds=3)

type _TaskKey = tuple[TaskType, str]


class _PendingTask(NamedTuple):
    due_at: datetime
    payload: str | None = None
    is_bulk: bool = False


class RepositoryContext:
    """One repository's unit of work: its rows, its GitHub client and the tasks to enqueue at the next commit.

    Write in a `transaction` or `final_transaction` block, and use the network outside of them.
    """

    def __init__(
        self,
        runtime: Runtime,
        session: Session,
        repository: Repository,
        github: RepositoryApi | None = None,
        task: Task | None = None,
    ) -> None:
        self.runtime, self.session, self.repository = runtime, session, repository
        self._github = github or runtime.app.get_repository_api(repository.installation_id, repository.full_name)
        self._task = task
        self._is_enqueuing_disabled = self._is_block_open = False
        self._pending_tasks: dict[_TaskKey, _PendingTask] = {}
        self._coalesced_tasks: dict[_TaskKey, _PendingTask] | None = None  # None outside of `coalesce_tasks`.

    @property
    def github(self) -> RepositoryApi:
        if is_in_transaction(self.session):
            raise RuntimeError("`context.github` was used in a transaction, which would block SQLite's other writers")
        return self._github

    @property
    def is_rate_limit_low(self) -> bool:
        """Whether optional reads should be dropped. It sends no request, so a transaction may use it."""
        return self._github.is_rate_limit_low

    @property
    def settings(self) -> RepositorySettings:
        return deserialize_repository_settings(self.repository.effective_settings)

    @property
    def dashboard_url(self) -> str:
        return f"{self.runtime.settings.public_url}/{self.repository.full_name}"

    def without_enqueuing(self) -> RepositoryContext:
        """Return a copy on which `enqueue_task` does nothing, for importing history without publishing it."""
        context = copy(self)
        context._is_enqueuing_disabled, context._pending_tasks = True, {}
        return context

    def get_provider(self, run: Run) -> Provider:
        return create_provider(run.provider, self._github, self.runtime.settings)

    def record_activity(
        self,
        action: str,
        reason: str = "",
        *,
        actor: str | None = None,
        pull_number: int | None = None,
        failure_group: FailureGroup | None = None,
    ) -> None:
        """Add an audit record, which the activity page shows."""
        self.session.add(
            Activity(
                created_at=clock.now(),
                actor=actor,
                action=action,
                reason=redact_secrets(reason),
                repository_id=self.repository.id,
                pull_number=pull_number,
                failure_group_id=failure_group and failure_group.id,
            )
        )

    @overload
    def enqueue_task(
        self,
        task_type: RowTaskType | NumberTaskType,
        task_key: int,
        due_at: datetime | None = None,
        *,
        is_bulk: bool = False,
    ) -> None: ...
    @overload
    def enqueue_task(
        self, task_type: CommitTaskType, task_key: str, due_at: datetime | None = None, *, is_bulk: bool = False
    ) -> None: ...
    @overload
    def enqueue_task(
        self, task_type: KeylessTaskType, task_key: Literal[""] = "", due_at: datetime | None = None
    ) -> None: ...
    def enqueue_task(
        self, task_type: TaskType, task_key: int | str = "", due_at: datetime | None = None, *, is_bulk: bool = False
    ) -> None:
        """Enqueue a task at the next commit.

        Calls with the same `task_type` and `task_key` produce one task with the earliest `due_at`.
        With `is_bulk`, or if the running task is a bulk task, it runs after the other live tasks.
        """
        if self._is_enqueuing_disabled:
            return
        is_bulk = is_bulk or (self._task is not None and self._task.priority == Priority.BULK)
        key, task = (task_type, str(task_key)), _PendingTask(due_at or clock.now(), is_bulk=is_bulk)
        if self._coalesced_tasks is not None and not due_at:
            _merge_task(self._coalesced_tasks, key, task)
            task = task._replace(due_at=task.due_at + MAX_COALESCING_DELAY)
        _merge_task(self._pending_tasks, key, task)

    @contextmanager
    def coalesce_tasks(self) -> Iterator[None]:
        """Delay the tasks enqueued in the block until it ends, but by at most `MAX_COALESCING_DELAY`.

        They are still stored at each commit, but a loop of transactions does not run them after every one.
        """
        self._coalesced_tasks = {}
        try:
            yield
            for key, task in self._coalesced_tasks.items():
                _merge_task(self._pending_tasks, key, task)
        finally:
            self._coalesced_tasks = None

    def enqueue_unique_task(self, task_type: PayloadTaskType, task_key: str, payload: BaseModel) -> None:
        """Enqueue a task at the next commit, unless one with the same `task_type` and `task_key` was ever enqueued."""
        self._pending_tasks[task_type, task_key] = _PendingTask(clock.now(), payload.model_dump_json())

    def transaction(self, *, lock: bool = True) -> AbstractContextManager[None]:
        """Return a block that commits its changes and the enqueued tasks atomically, or rolls them back if it raises.

        With `lock`, the block excludes the repository's other locking blocks and reads what they committed.
        A nested block is part of the outermost one. In a worker, the commit fails if the task's lease was lost.
        """
        return self._open_transaction(lock=lock, defer_commit=False)

    def final_transaction(self, *, lock: bool = True) -> AbstractContextManager[None]:
        """Return a `transaction` block that commits with the completion of the task, and so takes effect exactly once.

        The rest of the handler is part of the same transaction. Outside a task, it commits when the block ends.
        """
        return self._open_transaction(lock=lock, defer_commit=self._task is not None)

    def flush_pending_tasks(self) -> None:
        """Lock the repository's tasks and write the enqueued ones, in the current transaction."""
        if self._pending_tasks:
            lock_repository_tasks(self.session, self.repository.id)
            self.write_pending_tasks()

    def write_pending_tasks(self) -> None:
        """Write the enqueued tasks, after `lock_repository_tasks`. Those of a command do not wait for a backoff."""
        is_command = self._task is not None and self._task.task_type == TaskType.COMMAND
        for (task_type, task_key), task in self._pending_tasks.items():
            enqueue_repository_task(
                self.session,
                self.repository,
                task_type,
                task_key,
                due_at=task.due_at,
                payload=task.payload,
                reset_backoff=is_command,
                is_bulk=task.is_bulk,
            )
        self._pending_tasks.clear()

    @contextmanager
    def _open_transaction(self, *, lock: bool, defer_commit: bool) -> Iterator[None]:
        earlier_tasks, is_nested = dict(self._pending_tasks), self._is_block_open
        self._is_block_open = True
        try:
            with transaction(self.session, defer_commit=defer_commit):
                if lock:
                    lock_repository(self.session, self.repository.id)
                yield
                if not is_nested:  # Tasks are written last, as `lock_repository_tasks` explains.
                    self.flush_pending_tasks()
        except BaseException:
            self._pending_tasks = earlier_tasks
            raise
        finally:
            self._is_block_open = is_nested


def _merge_task(tasks: dict[_TaskKey, _PendingTask], key: _TaskKey, task: _PendingTask) -> None:
    """Add `task` to `tasks`, keeping the earlier due time and the higher priority of one with the same `key`."""
    earlier = tasks.get(key, task)
    tasks[key] = _PendingTask(min(task.due_at, earlier.due_at), is_bulk=task.is_bulk and earlier.is_bulk)
