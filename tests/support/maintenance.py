"""Helpers for the scenarios about maintenance."""

from sqlalchemy import func, select

from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType


def trigger_global_maintenance(bot):
    """Enqueue global maintenance, as a starting worker does, and wait for it."""
    bot.wait_until_idle()
    with bot.runtime.session_factory.begin() as session:
        enqueue_global_task(session, TaskType.GLOBAL_MAINTENANCE)
    bot.wait_until_retries_succeed()


def count_rows(bot, table, *conditions):
    return bot.run_query(lambda session: session.scalar(select(func.count()).select_from(table).where(*conditions)))
