"""Task tracing, and latency metrics that are stored in the database so that every process can report them."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from bot import clock, tracing
from bot.db.models.tasks import LatencyBucket, RateLimitRecord, Task
from bot.db.statements import build_upsert
from bot.github.connection import RateLimit
from bot.tasks.types import TaskType

logger = logging.getLogger(__name__)

LATENCY_BUCKETS = ("0.1", "0.25", "0.5", "1.0", "3.0", "10.0", "30.0", "120.0", "600.0", "3600.0", "+Inf")
FLUSH_DELAY_SECONDS = 2


@contextmanager
def trace_task(task: Task) -> Iterator[None]:
    """Attribute the log records and enqueued tasks of the block to the webhook delivery that caused `task`."""
    if task.task_type == TaskType.DELIVERY:
        context = tracing.TraceContext(task.task_key, task.created_at)
    else:
        context = tracing.TraceContext(task.delivery_id, task.received_at)
    with tracing.current_context.set(context):
        yield


class MetricsRecorder:
    """Buffers metrics for `FLUSH_DELAY_SECONDS`, so that tasks do not contend for the same few rows."""

    def __init__(
        self, session_factory: sessionmaker[Session], collect_rate_limits: Callable[[], Mapping[int, RateLimit]]
    ) -> None:
        self._session_factory, self._collect_rate_limits = session_factory, collect_rate_limits
        self._lock = threading.Lock()
        self._latencies: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        self._timer: threading.Timer | None = None

    def record_completion(self, task: Task) -> None:
        """Log the completion of `task`, and buffer its latency since the originating delivery."""
        received_at = tracing.current_context.get().received_at
        latency = (clock.now() - received_at).total_seconds() if received_at else None
        log_fields = {"chore": task.task_type, "subject": task.task_key, "repository": task.repository_id}
        logger.log(logging.INFO if received_at else logging.DEBUG, "done", extra=log_fields | {"latency": latency})
        with self._lock:
            if latency is not None:
                upper_bound = next(bound for bound in LATENCY_BUCKETS if latency <= float(bound))
                self._latencies[task.task_type, upper_bound].append(latency)
            if not self._timer:
                self._timer = threading.Timer(FLUSH_DELAY_SECONDS, self.flush_metrics)
                self._timer.daemon = True
                self._timer.start()

    def flush_metrics(self) -> None:
        """Store the buffered latencies and rate limits. Rows are written in sorted order to avoid deadlocks."""
        with self._lock:
            buffered, self._latencies, self._timer = self._latencies, defaultdict(list), None
        try:
            with self._session_factory.begin() as session:
                for (task_type, upper_bound), latencies in sorted(buffered.items()):
                    _add_latencies(session, task_type, upper_bound, latencies)
                for installation_id, rate_limit in sorted(self._collect_rate_limits().items()):
                    _store_rate_limit(session, installation_id, rate_limit)
        except DBAPIError as error:
            logger.warning("could not store the metrics: %s", error.orig)


def _add_latencies(session: Session, task_type: str, upper_bound: str, latencies: list[float]) -> None:
    task_count, milliseconds = len(latencies), round(1000 * sum(latencies))
    insert = build_upsert(session, LatencyBucket).values(
        task_type=task_type, upper_bound=upper_bound, task_count=task_count, total_milliseconds=milliseconds
    )
    increments = {
        LatencyBucket.task_count: LatencyBucket.task_count + task_count,
        LatencyBucket.total_milliseconds: LatencyBucket.total_milliseconds + milliseconds,
    }
    key_columns = [LatencyBucket.task_type, LatencyBucket.upper_bound]
    session.execute(insert.on_conflict_do_update(index_elements=key_columns, set_=increments))


def _store_rate_limit(session: Session, installation_id: int, rate_limit: RateLimit) -> None:
    """Store `rate_limit`, unless another worker has stored a later state of the same window."""
    values = {
        RateLimitRecord.remaining: rate_limit.remaining,
        RateLimitRecord.limit: rate_limit.limit,
        RateLimitRecord.resets_at: rate_limit.resets_at,
    }
    insert = build_upsert(session, RateLimitRecord).values({RateLimitRecord.installation_id: installation_id, **values})
    is_later = (RateLimitRecord.resets_at != rate_limit.resets_at) | (RateLimitRecord.remaining > rate_limit.remaining)
    session.execute(insert.on_conflict_do_update(index_elements=["installation_id"], set_=values, where=is_later))
