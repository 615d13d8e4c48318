"""Checks the database, the broker and the workers."""

import time
from collections.abc import Iterator
from datetime import timedelta

from redis import Redis, RedisError

from bot import clock
from bot.db.engine import DBAPIError
from bot.db.migrations.runner import is_migrated
from bot.services.runtime import Runtime
from bot.tasks.dead_letters import list_dead_letters
from bot.tasks.inspection import find_oldest_due_time, is_task_pending
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType

PROBE_TIMEOUT_SECONDS = 5
MAX_QUEUE_DELAY = timedelta(minutes=5)


def check_database(runtime: Runtime) -> Iterator[str]:
    try:
        with runtime.engine.connect() as connection:
            if not is_migrated(connection):
                yield "Its schema is not this version's. Run `flakebot release`."
    except DBAPIError as error:
        yield f"The connection failed. Check DATABASE_URL. Error: {' '.join(str(error.orig).split())}"


def check_broker(url: str) -> Iterator[str]:
    try:
        with Redis.from_url(
            url, socket_timeout=PROBE_TIMEOUT_SECONDS, socket_connect_timeout=PROBE_TIMEOUT_SECONDS
        ) as redis:
            redis.ping()
    except RedisError as error:
        yield f"The connection to Redis failed. Check REDIS_URL. Error: {error}"


def check_workers(runtime: Runtime) -> Iterator[str]:
    if not _probe_workers(runtime):
        command = "`flakebot worker` and `flakebot beat`" if runtime.settings.redis_url else "`flakebot serve`"
        yield f"No worker claimed a task within {PROBE_TIMEOUT_SECONDS} seconds. Start {command}."
        return
    with runtime.session_factory() as session:
        if (oldest := find_oldest_due_time(session, clock.now())) and clock.now() - oldest > MAX_QUEUE_DELAY:
            yield f"A task has been due since {oldest:%H:%M} UTC. Run more of `flakebot worker`."
        if dead_letters := list_dead_letters(session):
            yield f"Tasks that failed on every attempt: {len(dead_letters)}. `flakebot parked` lists their errors."


def _probe_workers(runtime: Runtime) -> bool:
    """Enqueue a command without a repository, which a worker discards, and return whether one did in time."""
    task_key = "probe"
    with runtime.session_factory.begin() as session:
        enqueue_global_task(session, TaskType.COMMAND, task_key)
    for _ in range(PROBE_TIMEOUT_SECONDS * 10):
        time.sleep(0.1)
        with runtime.session_factory() as session:
            if not is_task_pending(session, TaskType.COMMAND, task_key):
                return True
    return False
