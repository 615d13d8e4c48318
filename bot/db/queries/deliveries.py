"""Queries about webhook deliveries."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.db.models.deliveries import MissedDelivery


def list_due_redeliveries(session: Session, now: datetime, limit: int) -> Sequence[MissedDelivery]:
    """List the missed deliveries to request again at `now`, oldest first."""
    due = select(MissedDelivery).where(MissedDelivery.due_at <= now)
    return session.scalars(due.order_by(MissedDelivery.attempt_id).limit(limit)).all()
