"""Keeps a fraction of an installation's hourly limits for more urgent work."""

import threading
from collections import deque
from contextvars import ContextVar
from datetime import datetime, timedelta

from bot import clock
from bot.github.connection import RateLimit
from bot.github.errors import RateLimitReservedError

MAX_CREATIONS_PER_WINDOW = 500  # GitHub's secondary limit on creating content, which no response header reports.
CREATION_WINDOW = timedelta(hours=1)

# The fraction of each limit that the current task must leave unused.
reserved_fraction: ContextVar[float] = ContextVar("reserved_fraction", default=0)


def check_request_reserve(rate_limit: RateLimit | None) -> None:
    """Raise `RateLimitReservedError` if no more than `reserved_fraction` of `rate_limit` is left."""
    if rate_limit and (fraction := reserved_fraction.get()) and rate_limit.is_at_most(fraction):
        raise RateLimitReservedError(rate_limit.resets_at)


class CreationCounter:
    """Counts the content that this process has created as one installation within `CREATION_WINDOW`."""

    def __init__(self) -> None:
        self._expiry_times: deque[datetime] = deque(maxlen=MAX_CREATIONS_PER_WINDOW)
        self._lock = threading.Lock()

    def admit_creation(self) -> None:
        """Count one creation, or raise `RateLimitReservedError` if it would use the `reserved_fraction`."""
        now, fraction = clock.now(), reserved_fraction.get()
        allowed_count = int(MAX_CREATIONS_PER_WINDOW * (1 - fraction))
        with self._lock:
            if fraction and len(self._expiry_times) >= allowed_count and self._expiry_times[-allowed_count] > now:
                raise RateLimitReservedError(self._expiry_times[-allowed_count])
            self._expiry_times.append(now + CREATION_WINDOW)
