"""A connection that authenticates as one installation, with access tokens that last an hour."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from bot import clock
from bot.github.connection import GitHubConnection, Response
from bot.github.errors import GitHubClientError, GitHubUnavailableError
from bot.github.reserve import CreationCounter, check_request_reserve

TOKEN_EXPIRY_MARGIN = timedelta(minutes=5)


class InstallationConnection(GitHubConnection):
    """Raises `GitHubUnavailableError` if access is denied, since callers treat `GitHubClientError` as permanent."""

    def __init__(self, api_url: str, app: GitHubConnection, installation_id: int) -> None:
        super().__init__(api_url, self._get_access_token)
        self._app, self._installation_id = app, installation_id
        self._cached_token: tuple[str, datetime] | None = None
        self._creation_counter = CreationCounter()

    def invalidate_token(self) -> None:
        self._cached_token = None

    def request(
        self, method: str, path: str, query: Mapping[str, object] | None = None, body: object = None
    ) -> Response:
        check_request_reserve(self.rate_limit)
        if method == "POST" and path.startswith("/repos/"):
            self._creation_counter.admit_creation()
        try:
            return super().request(method, path, query, body)
        except GitHubClientError as error:
            if error.status != 401 and "installation has been suspended" not in str(error):
                raise
            self.invalidate_token()
            raise GitHubUnavailableError(f"installation {self._installation_id} is denied access: {error}") from None

    def _get_access_token(self) -> str:
        cached_token = self._cached_token
        if not cached_token or cached_token[1] - TOKEN_EXPIRY_MARGIN < clock.now():
            try:
                response = self._app.post(f"/app/installations/{self._installation_id}/access_tokens")
            except GitHubClientError as error:
                raise GitHubUnavailableError(f"no token for installation {self._installation_id}: {error}") from None
            cached_token = self._cached_token = response["token"], datetime.fromisoformat(response["expires_at"])
        return cached_token[0]
