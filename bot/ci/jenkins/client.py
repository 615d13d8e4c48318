"""HTTP requests to the configured Jenkins. Redirects are not followed, so the credentials reach no other host."""

from collections.abc import Iterator
from contextlib import contextmanager

import requests
from pydantic import TypeAdapter, ValidationError
from requests.auth import HTTPBasicAuth

from bot.ci.provider import OutputNotFoundError, ProviderUnavailableError, RerunRefusedError
from bot.domain.text import sanitize_json
from bot.downloads import stream_body
from config.environment.settings import Settings

TIMEOUT_SECONDS = 20
MAX_JSON_BYTES = 200 * 1024 * 1024
REBUILD_REQUIREMENTS = "It rebuilds only a Pipeline without password parameters, for a user with the Build permission."


class BuildNotFoundError(OutputNotFoundError):
    """The build is deleted or hidden from the user, or the URL belongs to a plugin that is not installed."""

    def __init__(self) -> None:
        super().__init__("Jenkins has no such build, or hides it from flakebot")


class InvalidResponseError(ProviderUnavailableError):
    """Jenkins responded, but with an internal error or with a document that does not match its API."""


class JenkinsClient:
    def __init__(self, settings: Settings) -> None:
        self.root_url, self.user = settings.jenkins_url, settings.jenkins_user or ""
        user, token = settings.jenkins_user, settings.jenkins_token
        self._auth = HTTPBasicAuth(user.encode(), token.encode()) if user and token else None

    def fetch_json[T](self, response_type: type[T], path: str, **query: str | int) -> T:
        data = bytearray()
        for chunk in self.stream_content(path, **query):
            data += chunk
            if len(data) > MAX_JSON_BYTES:
                raise OutputNotFoundError(f"Jenkins's response is larger than {MAX_JSON_BYTES >> 20} MB")
        try:
            return TypeAdapter(response_type).validate_json(sanitize_json(data.decode(errors="replace")))
        except ValidationError:
            raise InvalidResponseError("the response from Jenkins's address is not from its API") from None

    def stream_content(self, path: str, **query: str | int) -> Iterator[bytes]:
        with self._send_request("GET", path, query) as response:
            if response.status_code != 200:
                raise (
                    BuildNotFoundError
                    if response.status_code == 404
                    else _build_unavailable_error(response.status_code)
                )
            yield from stream_body(response)

    def request_rebuild(self, path: str) -> None:
        if not self._auth:
            raise RerunRefusedError("flakebot has no login for Jenkins")
        with self._send_request("POST", f"{path}/replay/rebuild", {}) as response:
            status = response.status_code
        if status > 500:  # Status 500 comes from Jenkins itself, so a retry would fail too.
            raise _build_unavailable_error(status)
        if status >= 400:
            raise RerunRefusedError(f"Jenkins answered {status}. {REBUILD_REQUIREMENTS}")

    @contextmanager
    def _send_request(self, method: str, path: str, query: dict[str, str | int]) -> Iterator[requests.Response]:
        auth = self._auth or _skip_authentication
        url = f"{self.root_url}/{path}"
        try:
            with requests.request(
                method, url, params=query, auth=auth, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True
            ) as response:
                yield response
        except requests.RequestException as error:
            raise ProviderUnavailableError(f"Jenkins is not answering ({type(error).__name__})") from None


def _skip_authentication(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Return `request` unchanged. With `auth=None`, requests would read credentials from .netrc."""
    return request


def _build_unavailable_error(status: int) -> ProviderUnavailableError:
    if status in (401, 403):
        return ProviderUnavailableError(f"Jenkins does not let flakebot in (status {status})")
    error_type = InvalidResponseError if status == 500 else ProviderUnavailableError
    return error_type(f"Jenkins answered with {'a redirect' if status < 400 else f'status {status}'}")
