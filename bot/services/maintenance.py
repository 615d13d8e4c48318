"""Periodic tasks, global and per repository.

Each global one is a key of one task type, so one worker runs it at a time, in short steps.
"""

from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from bot import clock
from bot.db.engine import Session
from bot.db.models.repositories import Backfill
from bot.db.queries.installations import list_all_repository_ids
from bot.db.queries.issues import is_issue_import_complete
from bot.db.retention import delete_expired_global_rows, delete_expired_repository_rows
from bot.history.shard_regrouping import regroup_shards
from bot.policy.notifications import compute_next_digest_time
from bot.services.context import RepositoryContext
from bot.services.issues.publishing import enqueue_due_issue_updates
from bot.services.notifications.digest import enqueue_digests
from bot.services.repositories.installations import enqueue_installation_syncs
from bot.services.repositories.settings import reconcile_owner_settings
from bot.services.runtime import Runtime
from bot.services.webhooks.redelivery import request_redeliveries, scan_delivery_page
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType

SCHEDULING_INTERVAL = timedelta(minutes=3)
DAILY_INTERVAL = timedelta(days=1)
REPOSITORY_MAINTENANCE_INTERVAL = timedelta(hours=1)


class PeriodicTask(StrEnum):
    START = ""  # Enqueued by each worker when it starts.
    TICK = "tick"
    DELIVERIES = "deliveries"
    REDELIVERY = "redelivery"
    INSTALLATIONS = "installations"
    RETENTION = "retention"
    DIGESTS = "digests"


class MaintenanceKey(NamedTuple):
    task: PeriodicTask
    repository_id: int | None = None

    def __str__(self) -> str:
        return self.task if self.repository_id is None else f"{self.task}/{self.repository_id}"


def parse_maintenance_key(text: str) -> MaintenanceKey:
    name, _, repository_id = text.partition("/")
    return MaintenanceKey(PeriodicTask(name), int(repository_id) if repository_id else None)


def run_global_maintenance(runtime: Runtime, session: Session, key: MaintenanceKey) -> None:
    """Run one step of the periodic task `key`, and enqueue the next."""
    match key.task:
        case PeriodicTask.START:
            _schedule_periodic_tasks(runtime, session, daily_delay=timedelta(0))
        case PeriodicTask.TICK:
            _schedule_periodic_tasks(runtime, session, daily_delay=DAILY_INTERVAL)
        case PeriodicTask.DELIVERIES:
            _enqueue_periodic_task(
                session, key if scan_delivery_page(runtime.app, session) else PeriodicTask.REDELIVERY
            )
        case PeriodicTask.REDELIVERY:
            if request_redeliveries(runtime.app, session):
                _enqueue_periodic_task(session, key)
        case PeriodicTask.INSTALLATIONS:
            enqueue_installation_syncs(runtime, session)
        case PeriodicTask.DIGESTS:
            enqueue_digests(session)
        case PeriodicTask.RETENTION if key.repository_id:
            if delete_expired_repository_rows(session, key.repository_id):
                _enqueue_periodic_task(session, key)
        case PeriodicTask.RETENTION:
            if delete_expired_global_rows(session):
                _enqueue_periodic_task(session, key)
            else:
                for repository_id in list_all_repository_ids(session):
                    _enqueue_periodic_task(session, MaintenanceKey(PeriodicTask.RETENTION, repository_id))


def _schedule_periodic_tasks(runtime: Runtime, session: Session, daily_delay: timedelta) -> None:
    """Enqueue the periodic tasks. This uses no network, so it survives outages and revives dead-lettered tasks.

    Enqueuing never postpones a task, so a daily task is due one day after the first tick that follows its last run.
    """
    _enqueue_periodic_task(session, PeriodicTask.TICK, SCHEDULING_INTERVAL)
    if runtime.settings.load_credentials():
        _enqueue_periodic_task(session, PeriodicTask.DELIVERIES)
        _enqueue_periodic_task(session, PeriodicTask.INSTALLATIONS, daily_delay)
        _enqueue_periodic_task(session, PeriodicTask.RETENTION, daily_delay)
    if runtime.settings.notify_urls:
        _enqueue_periodic_task(session, PeriodicTask.DIGESTS, compute_next_digest_time(clock.now()) - clock.now())


def _enqueue_periodic_task(
    session: Session, key: PeriodicTask | MaintenanceKey, delay: timedelta = timedelta(0)
) -> None:
    enqueue_global_task(session, TaskType.GLOBAL_MAINTENANCE, key, clock.now() + delay)


def run_repository_maintenance(context: RepositoryContext) -> None:
    """Enqueue a repository's hourly tasks. The first run also starts its backfill and issue import."""
    with context.transaction(lock=False):  # The next run must not depend on the success of this one.
        context.enqueue_task(TaskType.REPOSITORY_MAINTENANCE, "", clock.now() + REPOSITORY_MAINTENANCE_INTERVAL)
    with context.transaction():
        for failure_group_id in regroup_shards(context.session, context.repository.id, clock.now()):
            context.enqueue_task(TaskType.FAILURE_GROUP, failure_group_id)
    reconcile_owner_settings(context)
    if context.repository.redaction_stage:
        context.enqueue_task(TaskType.REDACTION, "")
    context.enqueue_task(TaskType.OWNERS)
    backfill = context.session.get(Backfill, context.repository.id)
    if not backfill or not backfill.finished_at:
        context.enqueue_task(TaskType.BACKFILL, "")
    if is_issue_import_complete(context.session, context.repository.id):
        enqueue_due_issue_updates(context)
    else:
        context.enqueue_task(TaskType.IMPORT, "")
