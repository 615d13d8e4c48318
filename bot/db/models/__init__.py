"""The ORM models. Importing any of them registers all tables and relationships."""

from bot.db.models import (
    builds,
    deliveries,
    failures,
    issues,
    notifications,
    pull_requests,
    quarantines,
    repositories,
    runs,
    tasks,
)

__all__ = [
    "builds",
    "deliveries",
    "failures",
    "issues",
    "notifications",
    "pull_requests",
    "quarantines",
    "repositories",
    "runs",
    "tasks",
]
