"""The Celery app. Tasks are in the database, so a message only wakes a worker, and losing one costs a second."""

import logging
import os
import threading
import time
from collections.abc import Callable
from uuid import uuid4

from celery import Celery
from kombu.exceptions import OperationalError
from sqlalchemy.exc import DBAPIError

from bot.services.runtime import Runtime
from workers.dispatcher import run_due_tasks

logger = logging.getLogger(__name__)

MESSAGE_EXPIRY_SECONDS = 10
DEBOUNCE_SECONDS = 0.01


def create_celery_app(runtime: Runtime, should_stop: Callable[[], bool]) -> Celery:
    """Create the app. Its only Celery task runs the due tasks of the queue until `should_stop` returns true."""
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
        os.environ.pop(name, None)  # If set for another program, these would override REDIS_URL.
    redis_url = runtime.settings.redis_url
    app = Celery("flakebot", broker=redis_url or "memory://localhost", set_as_current=False)
    app.conf.update(
        # The in-process broker is shared by every app in a process.
        task_default_queue="flakebot" if redis_url else uuid4().hex,
        task_ignore_result=True,
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 5}
        if redis_url
        else {"polling_interval": 0.01},
    )

    def drain_queue() -> None:
        try:
            run_due_tasks(runtime, should_stop)
        except DBAPIError as error:  # Any lease expires, and the next poll retries.
            logger.error("the database is not answering: %s", error.orig)

    app.task(drain_queue, name="drain", shared=False)
    app.set_default()  # The pool's threads look their tasks up in the default app.
    return app


def create_worker_notifier(app: Celery) -> Callable[[], None]:
    """Return a non-blocking function that wakes a worker, so that a slow broker never delays a delivery."""
    is_pending = threading.Event()

    def send_notifications() -> None:
        while is_pending.wait():
            is_pending.clear()
            try:
                app.send_task("drain", retry=False, expires=MESSAGE_EXPIRY_SECONDS)
            except OperationalError as error:
                logger.warning("the broker is not answering: %s", error)
            time.sleep(DEBOUNCE_SECONDS)  # Calls within this interval produce one broker message.

    threading.Thread(target=send_notifications, name="worker-notifier", daemon=True).start()
    return is_pending.set
