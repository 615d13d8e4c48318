"""Keeps the queue's timers running after the system clock steps backwards."""

import time
from datetime import datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session, sessionmaker

from bot import clock
from bot.db.models.tasks import Task

MIN_STEP = timedelta(seconds=5)


class ClockStepCompensator:
    def __init__(self, session_factory: sessionmaker[Session]) -> None:
        self._session_factory = session_factory
        self._origin = _compute_monotonic_origin()

    def compensate_step(self) -> None:
        """If the clock has stepped backwards since the last call, move the due time of each waiting task with it."""
        origin = _compute_monotonic_origin()
        if (step := self._origin - origin) >= MIN_STEP:
            with self._session_factory.begin() as session:
                _advance_due_times(session, step)
        self._origin = origin


def _compute_monotonic_origin() -> datetime:
    """Return the system time at which the monotonic clock was zero. It changes only when the system clock does."""
    return clock.now() - timedelta(seconds=time.monotonic())


def _advance_due_times(session: Session, step: timedelta) -> None:
    """Make waiting tasks due `step` earlier. A lease is left to its worker, which renews it by the new time."""
    now = clock.now()
    is_waiting = Task.lease_token.is_(None) & (Task.due_at > now)
    for task_id, due_at in session.execute(select(Task.id, Task.due_at).where(is_waiting)).all():
        unchanged_task = update(Task).where(is_waiting, Task.id == task_id, Task.due_at == due_at)
        session.connection().execute(unchanged_task.values(due_at=due_at and max(due_at - step, now)))
