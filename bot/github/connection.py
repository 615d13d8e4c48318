"""Requests to GitHub's REST API: pages, redirects, downloads and errors."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from typing import Any

import requests
from github import Github
from github.Requester import Requester
from requests.utils import parse_header_links

from bot import clock
from bot.domain.text import sanitize_json
from bot.downloads import stream_body
from bot.github.errors import GitHubClientError, GitHubNotFoundError, GitHubRateLimitError, GitHubUnavailableError

API_VERSION = "2022-11-28"
PAGE_SIZE = 100
FALLBACK_PAGE_SIZE = 25
TIMEOUT_SECONDS = 15
LOW_RATE_LIMIT_FRACTION = 1 / 2
MIN_RETRY_DELAY = timedelta(seconds=1)
INITIAL_RETRY_DELAY = timedelta(minutes=1)
MAX_RETRY_DELAY = timedelta(minutes=32)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    text: str

    def json(self) -> Any:
        return json.loads(sanitize_json(self.text)) if self.text else None

    @property
    def error_message(self) -> str:
        """GitHub's message in an error response."""
        is_json = self.text and "json" in self.headers.get("content-type", "")
        return str(self.json().get("message", "")) if is_json else f"status {self.status}"

    @property
    def next_page_url(self) -> str | None:
        links = parse_header_links(self.headers.get("link", ""))
        return next((link["url"] for link in links if link.get("rel") == "next"), None)


@dataclass(frozen=True)
class RateLimit:
    remaining: int
    limit: int
    resets_at: datetime

    def is_at_most(self, fraction: float) -> bool:
        """Return whether at most `fraction` of the limit is left, and it has not been reset since."""
        return self.remaining <= self.limit * fraction and clock.now() < self.resets_at


class GitHubConnection:
    """One identity's access to GitHub. Threads may share it."""

    def __init__(self, api_url: str, get_token: Callable[[], str]) -> None:
        self._api_url, self._get_token = api_url, get_token
        self.rate_limit: RateLimit | None = None  # From the last response. Enterprise Server may have no limit.
        self._backoff = INITIAL_RETRY_DELAY, datetime.min.replace(tzinfo=UTC)  # The last delay, and its end.

    @property
    def is_rate_limit_low(self) -> bool:
        """Whether optional reads should be dropped."""
        return self.rate_limit is not None and self.rate_limit.is_at_most(LOW_RATE_LIMIT_FRACTION)

    def get(self, path: str, **query: object) -> Any:
        return self.request("GET", path, query).json()

    def post(self, path: str, **body: object) -> Any:
        return self.request("POST", path, body=body).json()

    def patch(self, path: str, **body: object) -> Any:
        return self.request("PATCH", path, body=body).json()

    def query_graphql(self, text: str, **variables: object) -> Any:
        """Run a GraphQL query, for data that the REST API lacks."""
        url = _get_requester(self._api_url, threading.get_ident()).graphql_url
        response = self.request("POST", url, body={"query": text, "variables": variables})
        for error in response.json().get("errors", ()):
            if error.get("type", "").startswith("RATE_LIMIT"):
                raise GitHubRateLimitError(self._compute_retry_time(response))
            raise GitHubClientError(200, error["message"])
        return response.json()["data"]

    def fetch_all_pages(self, path: str, list_key: str | None = None, **query: object) -> Iterator[Any]:
        """Yield the items of a paginated list. `list_key` names the list if the response is an object.

        GitHub can fail on every request for a large page, as of a run's jobs, so an error switches to smaller pages.
        """
        item_count = 0
        try:
            for item in self._fetch_pages(path, list_key, {**query, "per_page": PAGE_SIZE}):
                item_count += 1
                yield item
        except GitHubUnavailableError:
            page_index, skipped_count = divmod(item_count, FALLBACK_PAGE_SIZE)
            query |= {"per_page": FALLBACK_PAGE_SIZE, "page": page_index + 1}
            yield from islice(self._fetch_pages(path, list_key, query), skipped_count, None)

    def download_file(self, path: str) -> Iterator[bytes]:
        """Stream a log or an artifact. It is stored on another host, which must not receive the token."""
        location = self.request("GET", path).headers["location"]
        try:
            with requests.get(location, stream=True, timeout=TIMEOUT_SECONDS) as response:
                if response.status_code in (404, 410):
                    raise GitHubNotFoundError(response.status_code, "the file is not there")
                response.raise_for_status()
                yield from stream_body(response)
        except requests.RequestException as error:
            # The error's message contains the signed URL.
            raise GitHubUnavailableError(f"downloading {path}: {type(error).__name__}") from None

    def request(
        self, method: str, path: str, query: Mapping[str, object] | None = None, body: object = None
    ) -> Response:
        response = self._send_request(method, path, query or {}, body)
        if response.status == 307:  # A write to a renamed repository, which PyGithub would take for a success.
            response = self._send_request(method, response.headers["location"], {}, body)
        if response.headers.get("x-ratelimit-resource", "core") == "core":
            self.rate_limit = _parse_rate_limit(response.headers) or self.rate_limit
        if _is_rate_limited(response):
            raise GitHubRateLimitError(self._compute_retry_time(response))
        if response.status >= 500:
            raise GitHubUnavailableError(f"GitHub answered {response.status}")
        if response.status >= 400:
            error_type = GitHubNotFoundError if response.status in (404, 410) else GitHubClientError
            raise error_type(response.status, response.error_message)
        return response

    def _fetch_pages(self, path: str, list_key: str | None, query: Mapping[str, object]) -> Iterator[Any]:
        response = self.request("GET", path, query)
        while True:
            yield from response.json()[list_key] if list_key else response.json()
            if not response.next_page_url:
                return
            response = self.request("GET", response.next_page_url)

    def _compute_retry_time(self, response: Response) -> datetime:
        now, rate_limit = clock.now(), _parse_rate_limit(response.headers)
        if "retry-after" in response.headers:
            return now + max(timedelta(seconds=int(response.headers["retry-after"])), MIN_RETRY_DELAY)
        if rate_limit and not rate_limit.remaining:
            return max(rate_limit.resets_at, now + MIN_RETRY_DELAY)  # The clocks may differ.
        # Without a reset time, GitHub asks for a delay of one minute that grows while the limit is hit.
        delay, ends_at = self._backoff
        if now >= ends_at:
            delay = min(2 * delay, MAX_RETRY_DELAY) if now < ends_at + delay else INITIAL_RETRY_DELAY
            self._backoff = delay, now + delay
        return self._backoff[1]

    def _send_request(self, method: str, path: str, query: Mapping[str, object], body: object) -> Response:
        headers = {"Authorization": f"Bearer {self._get_token()}", "Accept": "application/vnd.github+json"}
        requester = _get_requester(self._api_url, threading.get_ident())
        try:
            return Response(*requester.requestJson(method, path, dict(query), headers, body))
        except requests.RequestException as error:
            raise GitHubUnavailableError(f"{method} {path}: {type(error).__name__}") from error


@cache
def _get_requester(api_url: str, thread_id: int) -> Requester:
    """Return the requester of one thread, since threads that share one receive each other's responses.

    PyGithub's retries would repeat writes and sleep through rate limits, so the task queue retries instead.
    """
    return Github(
        base_url=api_url,
        api_version=API_VERSION,
        user_agent="flakebot",
        timeout=TIMEOUT_SECONDS,
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
    ).requester


def _is_rate_limited(response: Response) -> bool:
    if response.status == 403:
        return "retry-after" in response.headers or "rate limit" in response.error_message.lower()
    # The limit on creating content is reported to come as a failed validation too.
    return response.status == 429 or (response.status == 422 and "submitted too quickly" in response.text)


def _parse_rate_limit(headers: Mapping[str, str]) -> RateLimit | None:
    if "x-ratelimit-reset" not in headers:
        return None
    remaining, limit, reset = (
        int(float(headers.get(f"x-ratelimit-{name}", 0))) for name in ("remaining", "limit", "reset")
    )
    return RateLimit(remaining, limit, datetime.fromtimestamp(reset, UTC))
