"""Pull requests."""

from http import HTTPStatus

from bot.github.connection import GitHubConnection
from bot.github.errors import GitHubClientError
from bot.github.payloads import PullRequest

MAX_LISTED_FILES = 3000


class PullRequestsApi:
    def __init__(self, api: GitHubConnection, root: str) -> None:
        self._api, self._root = api, f"{root}/pulls"

    def fetch_pull_request(self, number: int) -> PullRequest:
        return PullRequest.model_validate(self._api.get(f"{self._root}/{number}"))

    def fetch_by_head_branch(self, owner: str, branch: str) -> list[PullRequest]:
        """Fetch the pull requests from `owner:branch`. No other lookup finds pull requests from forks."""
        return list(map(PullRequest.model_validate, self._api.get(self._root, head=f"{owner}:{branch}", state="all")))

    def fetch_changed_files(self, number: int) -> list[str] | None:
        """Fetch the old and new paths of the changed files, or None if GitHub truncates or refuses the list."""
        try:
            files = list(self._api.fetch_all_pages(f"{self._root}/{number}/files"))
        except GitHubClientError as error:
            if error.status == HTTPStatus.UNPROCESSABLE_CONTENT:  # The diff takes too long to generate.
                return None
            raise
        if len(files) >= MAX_LISTED_FILES:
            return None
        return [file[name] for file in files for name in ("filename", "previous_filename") if file.get(name)]
