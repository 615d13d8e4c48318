"""State for redelivering the webhooks that failed."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.db.models.base import Base


class DeliveryScan(Base):
    """The progress of scanning the App's delivery log, which GitHub lists newest first."""

    __tablename__ = "delivery_scans"

    app_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    read_until: Mapped[datetime | None]  # Deliveries before this time have been scanned.
    newest_at: Mapped[datetime | None]  # the newest delivery of the current scan
    cursor: Mapped[str | None]  # the next page of the current scan


class MissedDelivery(Base):
    """A delivery that failed at least once."""

    __tablename__ = "missed_deliveries"

    guid: Mapped[str] = mapped_column(primary_key=True)
    attempt_id: Mapped[int]  # its latest in GitHub's log
    attempted_at: Mapped[datetime]
    arrived: Mapped[bool]
    request_count: Mapped[int]  # redelivery requests so far
    due_at: Mapped[datetime | None]  # of the next redelivery request, if one is needed
