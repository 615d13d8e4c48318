"""A repository's history."""

from collections.abc import Iterable
from datetime import datetime

from bot.domain.ci import CommitSummary
from bot.github.connection import PAGE_SIZE, GitHubConnection
from bot.github.errors import GitHubNotFoundError


def format_timestamp(timestamp: datetime) -> str:
    return f"{timestamp:%Y-%m-%dT%H:%M:%SZ}"


class CommitsApi:
    def __init__(self, api: GitHubConnection, root: str) -> None:
        self._api, self._root = api, root

    def fetch_head_at(self, branch: str, timestamp: datetime) -> str | None:
        commits = self._api.get(f"{self._root}/commits", sha=branch, until=format_timestamp(timestamp), per_page=1)
        return commits[0]["sha"] if commits else None

    def has_ancestor(self, commit: str, ancestor: str) -> bool:
        try:
            return bool(self._api.get(f"{self._root}/compare/{ancestor}...{commit}", per_page=1)["behind_by"] == 0)
        except GitHubNotFoundError:
            return False

    def fetch_commits_changing_paths(self, paths: Iterable[str], after: str, up_to: str) -> list[CommitSummary] | None:
        """Fetch the commits in `after..up_to` that change `paths`, newest first.

        Return None if the 250 commits that GitHub lists contain none and the range has more. Dates cannot bound the
        range, because a merged commit keeps its original date.
        """
        changing_ids = {commit["sha"] for path in paths for commit in self._fetch_path_history(path, up_to)}
        comparison = self._api.get(f"{self._root}/compare/{after}...{up_to}")
        commits = [
            CommitSummary(commit["sha"], commit["commit"]["message"].partition("\n")[0][:200])
            for commit in reversed(comparison["commits"])
            if commit["sha"] in changing_ids
        ]
        return commits if commits or comparison["total_commits"] == len(comparison["commits"]) else None

    def _fetch_path_history(self, path: str, up_to: str) -> list[dict[str, str]]:
        query = {"sha": up_to, "path": path, "per_page": PAGE_SIZE}
        return list(self._api.request("GET", f"{self._root}/commits", query).json())
