"""Notifications and their pending deliveries."""

from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from bot.db.models.base import Base, PrimaryKey, create_cascade_foreign_key


class Notification(Base):
    """An event that has been notified, or would have been had a channel selected it."""

    __tablename__ = "notifications"
    __table_args__ = (UniqueConstraint("repository_id", "topic", "key"),)

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    topic: Mapped[str]  # what it is about, such as one workflow on one branch
    key: Mapped[str]  # unique within the topic
    text: Mapped[str]
    created_at: Mapped[datetime]


class PendingNotification(Base):
    """A notification that has yet to be sent to one channel."""

    __tablename__ = "pending_notifications"

    channel: Mapped[str] = mapped_column(primary_key=True)
    notification_id: Mapped[int] = create_cascade_foreign_key("notifications", primary_key=True, index=True)

    notification: Mapped[Notification] = relationship()
