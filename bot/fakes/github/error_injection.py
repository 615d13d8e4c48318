"""Injects errors and delays into requests. A `route` is a regular expression searched for in `METHOD /path`."""

import re
import sys
from dataclasses import dataclass

from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import ApiError, get_current_time
from bot.fakes.github.rate_limits import SECONDARY_LIMIT_MESSAGE


@dataclass(eq=False)
class InjectedError:
    route: str
    remaining_count: int
    error: ApiError | None = None
    after_write: bool = False
    delay_seconds: float = 0
    download_bytes_per_second: float | None = None
    min_page_size: int = 0


class ErrorInjector:
    def __init__(self) -> None:
        self.pending: list[InjectedError] = []

    def inject_error(self, route: str, status: int = 502, *, times: int = 1, after_write: bool = False) -> None:
        self.pending.append(InjectedError(route, times, ApiError(status, "Server Error"), after_write))

    def inject_large_page_error(self, route: str, min_page_size: int = 100) -> None:
        """Respond with 502 to every request whose `per_page` is at least `min_page_size`."""
        self.pending.append(
            InjectedError(route, sys.maxsize, ApiError(502, "Server Error"), min_page_size=min_page_size)
        )

    def inject_delay(self, route: str, seconds: float, *, times: int = 1) -> None:
        """Delay the response by `seconds`. The request itself takes effect immediately."""
        self.pending.append(InjectedError(route, times, delay_seconds=seconds))

    def inject_slow_download(self, route: str, bytes_per_second: float, *, times: int = 1) -> None:
        """Limit the speed of the download that the request redirects to."""
        self.pending.append(InjectedError(route, times, download_bytes_per_second=bytes_per_second))

    def inject_rate_limit(self, route: str, seconds: int = 60, *, status: int = 403, times: int = 1) -> None:
        """Respond as if the primary rate limit were exceeded. `Quota.exhaust_requests` really exceeds it."""
        headers = {
            "x-ratelimit-remaining": "0",
            "x-ratelimit-reset": str(int(get_current_time().timestamp()) + seconds),
        }
        self.pending.append(InjectedError(route, times, ApiError(status, "API rate limit exceeded", headers)))

    def inject_secondary_rate_limit(
        self, route: str, seconds: int | None = 60, *, status: int = 403, times: int = 1
    ) -> None:
        headers = {} if seconds is None else {"retry-after": str(seconds)}
        self.pending.append(InjectedError(route, times, ApiError(status, SECONDARY_LIMIT_MESSAGE, headers)))

    @atomic
    def clear_errors(self) -> None:
        self.pending.clear()

    @atomic
    def consume_matching_error(self, request_line: str, page_size: int = 0) -> InjectedError | None:
        candidates = (injected for injected in self.pending if page_size >= injected.min_page_size)
        injected = next((injected for injected in candidates if re.search(injected.route, request_line)), None)
        if injected:
            injected.remaining_count -= 1
            if injected.remaining_count <= 0:
                self.pending.remove(injected)
        return injected
