"""The commit statuses and check runs of CI systems other than Actions, and the branches of their commits."""

from datetime import datetime
from itertools import islice
from urllib.parse import quote

from pydantic import AliasPath, Field

from bot.github.connection import GitHubConnection
from bot.github.errors import GitHubNotFoundError
from bot.github.payloads import NullableText, Payload, PullRequest

MAX_ANNOTATIONS = 200


class Branch(Payload, frozen=True):
    name: str
    tip: str = Field("", validation_alias=AliasPath("commit", "sha"))


class CommitStatus(Payload, frozen=True):
    id: int
    context: str
    state: str
    target_url: NullableText = ""
    updated_at: datetime
    branches: tuple[Branch, ...] = ()  # Only in a webhook: up to 10 branches that contain the commit.


class CheckRunOutput(Payload, frozen=True):
    title: NullableText = ""
    summary: NullableText = ""
    text: NullableText = ""
    annotations_count: int = 0


class ExternalCheckRun(Payload, frozen=True):
    id: int
    name: str
    head_sha: str
    app: NullableText = Field("", validation_alias=AliasPath("app", "slug"))
    branch: NullableText = Field("", validation_alias=AliasPath("check_suite", "head_branch"))
    conclusion: str | None = None
    details_url: NullableText = ""
    html_url: NullableText = ""
    started_at: datetime | None = None
    completed_at: datetime | None = None
    output: CheckRunOutput = CheckRunOutput()


class Annotation(Payload, frozen=True):
    path: str
    annotation_level: NullableText = ""
    title: NullableText = ""
    message: NullableText = ""
    raw_details: NullableText = ""


class ExternalCiApi:
    def __init__(self, api: GitHubConnection, root: str) -> None:
        self._api, self._root = api, root

    def fetch_statuses(self, commit: str) -> list[CommitStatus]:
        """Fetch the latest status of each context."""
        items = self._api.fetch_all_pages(f"{self._root}/commits/{commit}/status", "statuses")
        return list(map(CommitStatus.model_validate, items))

    def fetch_check_runs(self, commit: str) -> list[ExternalCheckRun]:
        items = self._api.fetch_all_pages(f"{self._root}/commits/{commit}/check-runs", "check_runs")
        return list(map(ExternalCheckRun.model_validate, items))

    def fetch_check_run(self, check_run_id: int) -> ExternalCheckRun:
        return ExternalCheckRun.model_validate(self._api.get(f"{self._root}/check-runs/{check_run_id}"))

    def fetch_annotations(self, check_run_id: int) -> list[Annotation]:
        items = self._api.fetch_all_pages(f"{self._root}/check-runs/{check_run_id}/annotations")
        return list(map(Annotation.model_validate, islice(items, MAX_ANNOTATIONS)))

    def is_commit_on_branch(self, branch: str, commit: str) -> bool:
        try:
            comparison = self._api.get(f"{self._root}/compare/{quote(branch)}...{commit}", per_page=1)
        except GitHubNotFoundError:
            return False
        return comparison["status"] in ("identical", "behind")

    def fetch_branch_head(self, branch: str) -> str | None:
        try:
            return str(self._api.get(f"{self._root}/commits", sha=branch, per_page=1)[0]["sha"])
        except GitHubNotFoundError:
            return None

    def fetch_open_pull_request_by_head(self, commit: str) -> PullRequest | None:
        """Search the 100 most recently updated pull requests for `commit`. GitHub cannot look up a fork's commit."""
        items = self._api.get(f"{self._root}/pulls", sort="updated", direction="desc", per_page=100)
        return next((PullRequest.model_validate(item) for item in items if item["head"]["sha"] == commit), None)
