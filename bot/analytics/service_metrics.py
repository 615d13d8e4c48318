"""The state of the task queue, the deliveries and the rate limits, across all repositories."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from bot.db.models.deliveries import MissedDelivery
from bot.db.models.tasks import LatencyBucket, RateLimitRecord, Task
from bot.tasks.dead_letters import IS_DEAD_LETTERED
from bot.tasks.queue import IS_DUE, PAUSED_INSTALLATION_IDS
from bot.tasks.types import Priority


@dataclass(frozen=True)
class QueueDepth:
    label: str  # of the priorities that it counts
    task_count: int
    oldest_due_at: datetime | None


@dataclass(frozen=True)
class ServiceMetrics:
    queue_depths: Sequence[QueueDepth]
    dead_letter_count: int
    paused_installation_count: int
    missing_delivery_count: int
    latency_buckets: Sequence[LatencyBucket]  # ordered by task type
    rate_limits: Sequence[RateLimitRecord]


def load_service_metrics(session: Session, now: datetime) -> ServiceMetrics:
    def count_rows(query: Select[Any]) -> int:
        return session.scalar(select(func.count()).select_from(query.subquery())) or 0

    def load_queue_depth(label: str) -> QueueDepth:
        priorities = [priority for priority in Priority if priority.label == label]
        due_tasks = select(func.count(), func.min(Task.due_at)).where(IS_DUE, Task.priority.in_(priorities))
        return QueueDepth(label, *session.execute(due_tasks.params(now=now)).one())

    return ServiceMetrics(
        queue_depths=[load_queue_depth(label) for label in dict.fromkeys(priority.label for priority in Priority)],
        dead_letter_count=count_rows(select(Task.id).where(IS_DEAD_LETTERED)),
        paused_installation_count=count_rows(PAUSED_INSTALLATION_IDS.params(now=now)),
        missing_delivery_count=count_rows(select(MissedDelivery.guid).filter_by(arrived=False)),
        latency_buckets=session.scalars(select(LatencyBucket).order_by(LatencyBucket.task_type)).all(),
        rate_limits=session.scalars(select(RateLimitRecord)).all(),
    )
