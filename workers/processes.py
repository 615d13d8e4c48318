"""The service's three components. Each runs on a thread, so that a process can run any of them."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from enum import StrEnum
from functools import partial
from typing import Any

from celery import Celery
from celery.worker import state
from waitress import wasyncore
from waitress.server import BaseWSGIServer, create_server

from bot.db.engine import DBAPIError
from bot.services.runtime import Runtime
from bot.tasks.clock_steps import ClockStepCompensator
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType
from bot.web.app import create_app
from bot.web.setup import ensure_setup_token
from bot.web.webhook import MAX_PAYLOAD_BYTES
from workers.app import create_celery_app, create_worker_notifier

WORKER_THREAD_COUNT = 6
WEB_THREAD_COUNT = 8
POLL_INTERVAL_SECONDS = 1
SHUTDOWN_TIMEOUT_SECONDS = 20  # Heroku kills a process 30 seconds after asking it to stop.


class Component(StrEnum):
    WEB = "web"
    WORKER = "worker"
    BEAT = "beat"


@contextmanager
def run_components(runtime: Runtime, components: Collection[Component] = tuple(Component)) -> Iterator[threading.Event]:
    """Run `components`, and yield an event that is set if one exits. Running tasks finish before the block ends."""
    stopping = threading.Event()
    celery = create_celery_app(runtime, stopping.is_set)
    with ExitStack() as stack:
        if Component.WORKER in components:
            with runtime.session_factory.begin() as session:
                enqueue_global_task(session, TaskType.GLOBAL_MAINTENANCE)
            stack.enter_context(_run_worker(celery, stopping))
        if Component.BEAT in components:
            stack.enter_context(_run_beat(runtime, create_worker_notifier(celery), stopping))
        if Component.WEB in components:
            stack.enter_context(_run_web_server(runtime, create_worker_notifier(celery), stopping))
        stack.callback(stopping.set)
        yield stopping


def _run_worker(celery: Celery, stopping: threading.Event) -> AbstractContextManager[None]:
    state.should_stop = None
    # Threads, because tasks mostly wait for GitHub. For more cores, run more processes.
    worker = celery.WorkController(
        pool="threads",
        concurrency=WORKER_THREAD_COUNT,
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )

    def stop_worker() -> None:
        state.should_stop = 0  # As Celery's own signal handler does; the value is the exit status.
        create_worker_notifier(celery)()  # The consumer checks the flag only after a message or a 2 s timeout.

    return _run_on_thread(worker.start, stop_worker, stopping)


def _run_beat(
    runtime: Runtime, notify_workers: Callable[[], None], stopping: threading.Event
) -> AbstractContextManager[None]:
    """Wake a worker every `POLL_INTERVAL_SECONDS`. Celery's scheduler would stall if the clock stepped backwards."""
    compensator = ClockStepCompensator(runtime.session_factory)

    def poll_periodically() -> None:
        while not stopping.is_set():
            with suppress(DBAPIError):  # The workers report it, and the next poll retries.
                compensator.compensate_step()
            notify_workers()
            stopping.wait(POLL_INTERVAL_SECONDS)

    return _run_on_thread(poll_periodically, stopping.set, stopping, timeout_seconds=0)


def _run_web_server(
    runtime: Runtime, notify_workers: Callable[[], None], stopping: threading.Event
) -> AbstractContextManager[None]:
    settings = runtime.settings
    channels: dict[int, Any] = {}
    server = create_server(
        create_app(runtime, notify_workers, ensure_setup_token(settings)),
        map=channels,
        host=settings.host,
        port=settings.port,
        threads=WEB_THREAD_COUNT,
        max_request_body_size=4 * MAX_PAYLOAD_BYTES,
        ident="flakebot",
    )

    def stop_server() -> None:
        server.task_dispatcher.shutdown()
        # While the worker finishes, refuse deliveries instead of blocking them. Only the loop may close a socket.
        listeners: list[Any] = [channel for channel in channels.values() if isinstance(channel, BaseWSGIServer)]
        for listener in listeners:
            listener.trigger.pull_trigger(partial(wasyncore.dispatcher.close, listener))

    return _run_on_thread(server.run, stop_server, stopping, timeout_seconds=0)


@contextmanager
def _run_on_thread(
    start: Callable[[], object],
    stop: Callable[[], object],
    stopping: threading.Event,
    timeout_seconds: float = SHUTDOWN_TIMEOUT_SECONDS,
) -> Iterator[None]:
    def run_until_stopped() -> None:
        try:
            start()
        finally:
            stopping.set()

    thread = threading.Thread(target=run_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join(timeout_seconds)
