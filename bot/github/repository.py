"""The API clients of one repository."""

from collections.abc import Callable
from urllib.parse import quote

from bot.github import payloads
from bot.github.actions import ActionsApi
from bot.github.checks import ChecksApi
from bot.github.commits import CommitsApi
from bot.github.connection import GitHubConnection
from bot.github.contents import ContentsApi
from bot.github.errors import GitHubNotFoundError, GitHubResourceError, GitHubUnavailableError
from bot.github.external_ci import ExternalCiApi
from bot.github.issues import IssuesApi
from bot.github.pull_requests import PullRequestsApi

MAX_RESOURCE_ATTEMPTS = 3


class RepositoryApi:
    def __init__(self, api: GitHubConnection, full_name: str) -> None:
        self._api, self._root = api, f"/repos/{full_name}"
        self.actions = ActionsApi(api, self._root)
        self.checks = ChecksApi(api, self._root)
        self.contents = ContentsApi(api, self._root)
        self.commits = CommitsApi(api, self._root)
        self.issues = IssuesApi(api, self._root)
        self.external_ci = ExternalCiApi(api, self._root)
        self.pull_requests = PullRequestsApi(api, self._root)

    @property
    def is_rate_limit_low(self) -> bool:
        return self._api.is_rate_limit_low

    def retry_resource_read[T](self, read: Callable[[], T]) -> T:
        """Call `read` until it has no server error, to distinguish one broken resource from an outage.

        Raises `GitHubResourceError` after `MAX_RESOURCE_ATTEMPTS`, or `GitHubUnavailableError` if a request for the
        repository fails too.
        """
        for _ in range(MAX_RESOURCE_ATTEMPTS):
            try:
                return read()
            except GitHubUnavailableError as error:
                reason = str(error)
                self.fetch_repository()
        raise GitHubResourceError(reason)

    def get_other_repository(self, full_name: str) -> RepositoryApi:
        """Return the clients of the repository `full_name`, with the same credentials."""
        return RepositoryApi(self._api, full_name)

    def fetch_repository(self) -> payloads.Repository:
        return payloads.Repository.model_validate(self._api.get(self._root))

    def has_write_permission(self, login: str) -> bool:
        try:
            response = self._api.get(f"{self._root}/collaborators/{quote(login)}/permission")
        except GitHubNotFoundError:
            return False
        return response["permission"] in ("admin", "write")
