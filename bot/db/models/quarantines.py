"""Quarantines and their overrides."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column, relationship

from bot.db.models.base import Base, PrimaryKey, create_cascade_foreign_key
from bot.db.models.failures import FailureGroup


class Quarantine(Base):
    """Makes one failure group eligible for waivers until `ends_at`. A group has at most one active quarantine."""

    __tablename__ = "quarantines"

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", index=True)
    failure_group_id: Mapped[int] = create_cascade_foreign_key("failure_groups", index=True)
    created_by: Mapped[str | None]  # None for an automatic quarantine
    reason: Mapped[str]
    started_at: Mapped[datetime]
    ends_at: Mapped[datetime]  # set to the current time when it is ended early
    sent_notifications: Mapped[list[str]] = mapped_column(default=list)  # notification types

    failure_group: Mapped[FailureGroup] = relationship()


class WaiverOverride(Base):
    """A writer's `/quarantine` on a pull request, which cancels one quarantine's objections for one head commit."""

    __tablename__ = "waiver_overrides"

    quarantine_id: Mapped[int] = create_cascade_foreign_key("quarantines", primary_key=True)
    pull_number: Mapped[int] = mapped_column(primary_key=True)
    head_commit: Mapped[str] = mapped_column(primary_key=True)
