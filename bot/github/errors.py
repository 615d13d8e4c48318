"""The exceptions of GitHub requests."""

from datetime import datetime


class GitHubUnavailableError(Exception):
    """A timeout or a server error. A write may still have taken effect."""


class GitHubRateLimitError(Exception):
    def __init__(self, retry_at: datetime) -> None:
        super().__init__(f"rate limited until {retry_at:%H:%M:%S} UTC")
        self.retry_at = retry_at


class RateLimitReservedError(GitHubRateLimitError):
    """The request was not sent, because the rest of the rate limit is reserved for more urgent tasks."""


class GitHubClientError(Exception):
    """GitHub rejected the request, and a retry would fail too. The message is GitHub's."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class GitHubNotFoundError(GitHubClientError):
    """The resource never existed, is deleted, or is hidden from the App."""


class GitHubResourceError(Exception):
    """Requests for one resource keep failing with server errors or timeouts, while others succeed."""
