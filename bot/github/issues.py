"""Issues, and comments on issues and pull requests."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from posixpath import dirname
from typing import Any

from pydantic import AliasPath, Field

from bot.github.commits import format_timestamp
from bot.github.connection import PAGE_SIZE, GitHubConnection
from bot.github.errors import GitHubClientError
from bot.github.payloads import GHOST_USER, Author, Comment, Issue, Payload

_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { FIELDS } }
}"""


class IssueEvent(Payload, frozen=True):
    event: str
    actor: Author = GHOST_USER
    created_at: datetime
    label: str = Field("", validation_alias=AliasPath("label", "name"))


def find_latest_event(events: Sequence[IssueEvent], event_type: str) -> IssueEvent | None:
    return next((event for event in reversed(events) if event.event == event_type), None)


class IssuesApi:
    def __init__(self, api: GitHubConnection, root: str) -> None:
        self._api, self._repository, self._root = api, root, f"{root}/issues"

    def fetch_issue(self, number: int) -> Issue:
        return Issue.model_validate(self._api.get(f"{self._root}/{number}"))

    def fetch_issues_by_author(self, login: str, since: datetime) -> Iterator[Issue]:
        result = self._api.fetch_all_pages(self._root, creator=login, state="all", since=format_timestamp(since))
        return map(Issue.model_validate, result)

    def fetch_updated_issue_page(self, state: str, since: datetime, page: int) -> tuple[list[Issue], bool]:
        """Fetch one page of issues and pull requests, least recently updated first, and whether another follows."""
        query = {"state": state, "since": format_timestamp(since), "sort": "updated", "direction": "asc"}
        response = self._api.request("GET", self._root, {**query, "per_page": PAGE_SIZE, "page": page})
        return [Issue.model_validate(issue) for issue in response.json()], bool(response.next_page_url)

    def fetch_events(self, number: int) -> Iterator[IssueEvent]:
        return map(IssueEvent.model_validate, self._api.fetch_all_pages(f"{self._root}/{number}/events"))

    def fetch_last_edit_time(self, number: int) -> datetime | None:
        """Fetch the time of the last edit of the issue's body, which the REST API lacks."""
        result = self._query_issue(number, "lastEditedAt")["lastEditedAt"]
        return datetime.fromisoformat(result) if result else None

    def fetch_duplicate_target(self, duplicate: Issue) -> int | None:
        """Fetch the number of this repository's issue chosen under "Close as duplicate", which leaves no comment."""
        try:
            result = self._query_issue(duplicate.number, "duplicateOf { number url }")["duplicateOf"]
        except GitHubClientError:  # The target is hidden from the App, or this GitHub version lacks the field.
            return None
        is_same_repository = result and dirname(result["url"]) == dirname(duplicate.html_url)
        return int(result["number"]) if is_same_repository else None

    def create_issue(self, title: str, body: str, labels: Sequence[str]) -> Issue:
        return Issue.model_validate(self._api.post(self._root, title=title, body=body, labels=list(labels)))

    def update_issue(self, number: int, **fields: str) -> None:
        self._api.patch(f"{self._root}/{number}", **fields)

    def set_state(self, number: int, state: str, reason: str) -> Issue:
        return Issue.model_validate(self._api.patch(f"{self._root}/{number}", state=state, state_reason=reason))

    def add_assignees(self, number: int, logins: Sequence[str]) -> None:
        """Assign `logins`. GitHub ignores those that cannot be assigned, which would make `create_issue` fail."""
        self._api.post(f"{self._root}/{number}/assignees", assignees=list(logins))

    def fetch_repository_url(self) -> str:
        return str(self._api.get(self._repository)["html_url"])

    def fetch_comments(self, number: int) -> Iterator[Comment]:
        return map(Comment.model_validate, self._api.fetch_all_pages(f"{self._root}/{number}/comments"))

    def create_comment(self, number: int, body: str) -> int:
        return int(self._api.post(f"{self._root}/{number}/comments", body=body)["id"])

    def update_comment(self, comment_id: int, body: str) -> None:
        self._api.patch(f"{self._root}/comments/{comment_id}", body=body)

    def add_thumbs_up_reaction(self, comment_id: int) -> None:
        self._api.post(f"{self._root}/comments/{comment_id}/reactions", content="+1")

    def _query_issue(self, number: int, fields: str) -> Any:
        owner, name = self._repository.split("/")[-2:]
        result = self._api.query_graphql(_QUERY.replace("FIELDS", fields), owner=owner, name=name, number=number)
        return result["repository"]["issue"]
