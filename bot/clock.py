"""The current time, behind one function so that pure packages can be forbidden to import it."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
