"""The task queue and its metrics."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from bot.db.models.base import Base, PrimaryKey

_IS_PENDING = text("due_at IS NOT NULL")
_HAS_ERROR = text("error IS NOT NULL")
_IS_LEASED = text("lease_token IS NOT NULL")


class Task(Base):
    __tablename__ = "task_queue"
    __table_args__ = (
        UniqueConstraint("task_type", "task_key"),
        # A covering index for claims, so that skipping a paused or busy backlog is cheap.
        Index(
            None,
            "priority",
            "due_at",
            "installation_id",
            "repository_id",
            sqlite_where=_IS_PENDING,
            postgresql_where=_IS_PENDING,
        ),
        Index(None, "id", sqlite_where=_HAS_ERROR, postgresql_where=_HAS_ERROR),
        Index(None, "due_at", sqlite_where=_IS_LEASED, postgresql_where=_IS_LEASED),
    )

    id: Mapped[PrimaryKey]
    task_type: Mapped[str]
    task_key: Mapped[str]
    installation_id: Mapped[int]  # 0 where there is none, as for repository_id
    repository_id: Mapped[int]
    priority: Mapped[int]
    created_at: Mapped[datetime]
    due_at: Mapped[datetime | None]  # the lease's expiry while leased; None when completed or dead-lettered
    lease_token: Mapped[str | None]
    requeue_at: Mapped[datetime | None]  # the due time that was requested during the lease
    attempt_count: Mapped[int] = mapped_column(default=0)  # Above 0 without a lease, `due_at` is the end of a backoff.
    error: Mapped[str | None]
    delivery_id: Mapped[str | None]  # the originating webhook, which arrived at `received_at`
    received_at: Mapped[datetime | None]
    payload: Mapped[str | None]  # Last, as SQLite reads through it to reach a later column.


class LatencyBucket(Base):
    """One bucket of the histogram of latencies, summed over all workers."""

    __tablename__ = "latency_buckets"

    task_type: Mapped[str] = mapped_column(primary_key=True)
    upper_bound: Mapped[str] = mapped_column(primary_key=True)  # in seconds, in Prometheus's format
    task_count: Mapped[int]
    total_milliseconds: Mapped[int]


class RateLimitRecord(Base):
    """An installation's rate limit, as last reported to any worker."""

    __tablename__ = "rate_limits"

    installation_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    remaining: Mapped[int]
    limit: Mapped[int]
    resets_at: Mapped[datetime]
