"""GitHub's primary and secondary rate limits."""

import math
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from bot.fakes.github.protocol import ApiError, get_current_time

MAX_CONCURRENT_REQUESTS = 100
MAX_POINTS_PER_MINUTE = 900
MAX_CREATIONS_PER_MINUTE, MAX_CREATIONS_PER_HOUR = 80, 500
READ_POINTS, WRITE_POINTS = 1, 5
SECONDARY_LIMIT_MESSAGE = "You have exceeded a secondary rate limit."


@dataclass
class Quota:
    """The primary limit: requests per hour."""

    limit: int = 5000
    used: int = 0
    resets_at: datetime = field(default_factory=get_current_time)

    def consume_request(self) -> None:
        if get_current_time() >= self.resets_at:
            self.used, self.resets_at = 0, get_current_time() + timedelta(hours=1)
        if self.used >= self.limit:
            raise ApiError(403, "API rate limit exceeded")
        self.used += 1

    def exhaust_requests(self, seconds: int = 3600) -> None:
        self.used, self.resets_at = self.limit, get_current_time() + timedelta(seconds=seconds)

    def build_headers(self) -> dict[str, str]:
        values = {"limit": self.limit, "remaining": self.limit - self.used, "used": self.used}
        values["reset"] = int(self.resets_at.timestamp())
        return {f"x-ratelimit-{name}": str(value) for name, value in values.items()}


class SlidingWindow:
    """Allows `limit` points in any period of length `duration`."""

    def __init__(self, limit: int, duration: timedelta) -> None:
        self.limit, self._duration = limit, duration
        self._expiry_times: deque[datetime] = deque()  # One entry per point.

    def compute_wait_seconds(self, points: int) -> int:
        """Return the time until `points` are available, or 0 if they are available now."""
        now = datetime.now(UTC)
        while self._expiry_times and self._expiry_times[0] <= now:
            self._expiry_times.popleft()
        excess = len(self._expiry_times) + points - self.limit
        return math.ceil((self._expiry_times[excess - 1] - now).total_seconds()) if excess > 0 else 0

    def consume_points(self, points: int) -> None:
        self._expiry_times.extend([datetime.now(UTC) + self._duration] * points)


class SecondaryLimits:
    """The limits of one installation on concurrency, points per minute and content creation.

    GitHub documents the point limit per endpoint. Here all endpoints share it, which is stricter.
    """

    def __init__(self) -> None:
        self.active_request_count = 0
        self.points = SlidingWindow(MAX_POINTS_PER_MINUTE, timedelta(minutes=1))
        self.creations = (
            SlidingWindow(MAX_CREATIONS_PER_MINUTE, timedelta(minutes=1)),
            SlidingWindow(MAX_CREATIONS_PER_HOUR, timedelta(hours=1)),
        )

    def admit_request(self, *, is_write: bool, creates_content: bool) -> None:
        """Count a request against every limit, or raise a 403 with `retry-after` and count nothing."""
        if self.active_request_count >= MAX_CONCURRENT_REQUESTS:
            raise ApiError(403, SECONDARY_LIMIT_MESSAGE)
        costs = {self.points: WRITE_POINTS if is_write else READ_POINTS}
        if creates_content:
            costs |= dict.fromkeys(self.creations, 1)
        if wait_seconds := max(window.compute_wait_seconds(points) for window, points in costs.items()):
            raise ApiError(403, SECONDARY_LIMIT_MESSAGE, {"retry-after": str(wait_seconds)})
        for window, points in costs.items():
            window.consume_points(points)
