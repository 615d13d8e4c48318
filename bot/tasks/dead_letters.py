"""Tasks that used up their attempts and wait for an operator."""

from collections.abc import Collection, Sequence

from sqlalchemy import Row, select, update
from sqlalchemy.orm import Session, defer

from bot import clock
from bot.db.models.repositories import Repository
from bot.db.models.tasks import Task

IS_DEAD_LETTERED = Task.error.is_not(None) & Task.due_at.is_(None)


def list_dead_letters(session: Session) -> Sequence[Row[Task, str]]:
    """List the dead-lettered tasks, oldest first, each with its repository's name or None."""
    tasks = select(Task, Repository.full_name).outerjoin(Repository, Repository.id == Task.repository_id)
    return session.execute(tasks.where(IS_DEAD_LETTERED).order_by(Task.id).options(defer(Task.payload))).all()


def requeue_dead_letters(session: Session, task_ids: Collection[int] | None) -> Sequence[int]:
    """Make the dead-lettered tasks among `task_ids` due, or all of them if it is None, and return their ids."""
    condition = IS_DEAD_LETTERED if task_ids is None else IS_DEAD_LETTERED & Task.id.in_(task_ids)
    return session.scalars(update(Task).where(condition).values(due_at=clock.now()).returning(Task.id)).all()
