"""An issue. A pull request's conversation is an issue too."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.comments import MAX_BODY_LENGTH, Comment, validate_comment_body
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import (
    ApiError,
    Json,
    build_validation_error,
    format_optional_timestamp,
    generate_id,
    get_current_time,
    validate_length,
)
from bot.fakes.github.repository_base import RepositoryBase

MAX_TITLE_LENGTH, MAX_COMMENTS, MAX_ASSIGNEES = 256, 2500, 10


class Issue:
    def __init__(self, repo: RepositoryBase, author: str, title: str, body: str | None) -> None:
        _validate_text(title, body)
        self.repo, self.author, self.title, self.body = repo, author, title, body
        self.id, self.number = generate_id(), len(repo.get_index(Issue)) + 1
        self.created_at = self.updated_at = get_current_time()
        self.state, self.locked, self.deleted = "open", False, False
        self.state_reason: str | None = None
        self.closed_at: datetime | None = None
        self.edited_at: datetime | None = None  # When the body was last edited.
        self.closed_by: str | None = None
        self.moved_to: Issue | None = None
        self.duplicate_of: Issue | None = None
        self.labels: list[str] = []
        self.assignees: list[str] = []
        self.comments: list[Comment] = []
        self.edits: list[str | None] = []  # The body that each edit replaced.
        self.events: list[Json] = []

    def __repr__(self) -> str:
        return f"<{self.state} #{self.number} {self.title!r}>"

    @property
    def url(self) -> str:
        return f"{self.repo.url}/issues/{self.number}"

    @property
    def html_url(self) -> str:
        return f"{self.repo.html_url}/issues/{self.number}"

    @property
    def is_in_repository(self) -> bool:
        return not (self.deleted or self.moved_to)

    def record_opening(self, labels: Iterable[str] = (), assignees: Iterable[str] = ()) -> Self:
        logins, names = self._validate_assignees(assignees), self._resolve_labels(labels)
        self.repo.get_index(Issue)[self.number] = self
        self.assignees, self.labels = logins, names
        self._emit_webhook("opened", self.author)
        for name in self.labels:
            self._record_and_emit_event("labeled", self.author, label=self.repo.get_or_create_label(name))
        for login in logins:
            self._record_and_emit_event("assigned", self.author, assignee=build_user_json(login))
        return self

    @atomic
    def add_comment(self, author: str, body: str) -> Comment:
        validate_comment_body(body)
        if self.locked and not self.repo.can_write(author):
            raise ApiError(403, "Unable to create comment because issue is locked.")
        if len(self.comments) >= MAX_COMMENTS:
            raise ApiError(403, "Commenting is disabled on issues with more than 2500 comments")
        comment = Comment(self, author, body)
        self.comments.append(comment)
        self.repo.get_index(Comment)[comment.id], self.updated_at = comment, get_current_time()
        comment.emit_webhook("created", author)
        return comment

    @atomic
    def edit_text(self, *, title: str | None = None, body: str | None = None, by: str = "owner") -> None:
        _validate_text(self.title if title is None else title, body)
        changes = {}
        if title is not None and title != self.title:
            changes["title"], self.title = {"from": self.title}, title
            rename = {"from": changes["title"]["from"], "to": title}
            self._record_event("renamed", by, rename=rename)
        if body is not None:
            self.edits.append(self.body)
        if body is not None and body != self.body:
            changes["body"], self.body = {"from": self.body or ""}, body
            self.edited_at = get_current_time()
        if changes:
            self._emit_webhook("edited", by, changes=changes)

    @atomic
    def close_issue(self, by: str = "owner", reason: str = "completed", duplicate_of: Issue | None = None) -> None:
        self.state_reason, self.duplicate_of = "duplicate" if duplicate_of else reason, duplicate_of
        if self.state == "open":
            self.state, self.closed_at, self.closed_by = "closed", get_current_time(), by
            self._record_and_emit_event("closed", by)

    @atomic
    def reopen_issue(self, by: str = "owner") -> None:
        if self.state == "closed":
            self.state, self.state_reason, self.closed_at = "open", "reopened", None
            self._record_and_emit_event("reopened", by)

    @atomic
    def set_labels(self, names: Iterable[str], by: str = "owner") -> None:
        before, self.labels = self.labels, self._resolve_labels(names)
        for name in sorted(set(before) ^ set(self.labels)):
            action = "unlabeled" if name in before else "labeled"
            self._record_and_emit_event(action, by, label=self.repo.get_or_create_label(name))

    @atomic
    def add_labels(self, *names: str, by: str = "owner") -> None:
        self.set_labels([*self.labels, *names], by)

    @atomic
    def set_assignees(self, logins: Iterable[str], by: str = "owner") -> None:
        before, self.assignees = self.assignees, self._validate_assignees(logins)
        for login in sorted(set(before) ^ set(self.assignees)):
            action = "unassigned" if login in before else "assigned"
            self._record_and_emit_event(action, by, assignee=build_user_json(login))

    def can_be_assigned(self, login: str) -> bool:
        return self.repo.can_write(login) or any(comment.author == login for comment in self.comments)

    @atomic
    def lock_conversation(self, by: str = "owner") -> None:
        self.locked = True
        self._record_and_emit_event("locked", by)

    @atomic
    def delete_issue(self, by: str = "owner") -> None:
        self.deleted = True
        self._emit_webhook("deleted", by)

    @atomic
    def transfer_issue(self, destination: RepositoryBase, by: str = "owner") -> Issue:
        self.moved_to = Issue(destination, self.author, self.title, self.body).record_opening()
        changes = {"new_issue": self.moved_to.as_json(), "new_repository": destination.as_json()}
        self._emit_webhook("transferred", by, changes=changes)
        return self.moved_to

    def build_author_json(self, login: str) -> Json:
        association = "COLLABORATOR" if login in self.repo.collaborators else "NONE"
        return {"user": build_user_json(login), "author_association": association}

    def as_json(self) -> Json:
        return self._build_common_json() | {"state_reason": self.state_reason, "comments": len(self.comments)}

    def _build_common_json(self) -> Json:
        return {
            "id": self.id,
            "number": self.number,
            "url": self.url,
            "html_url": self.html_url,
            "title": self.title,
            "body": self.body,
            **self.build_author_json(self.author),
            "state": self.state,
            "locked": self.locked,
            "labels": [self.repo.get_or_create_label(name) for name in self.labels],
            "assignees": [build_user_json(login) for login in self.assignees],
            "created_at": format_optional_timestamp(self.created_at),
            "updated_at": format_optional_timestamp(self.updated_at),
            "closed_at": format_optional_timestamp(self.closed_at),
        }

    def _resolve_labels(self, names: Iterable[str]) -> list[str]:
        """Return the distinct stored spellings of `names`, creating the labels that do not exist."""
        return list(dict.fromkeys(self.repo.get_or_create_label(name)["name"] for name in names))

    def _validate_assignees(self, logins: Iterable[str]) -> list[str]:
        logins = list(dict.fromkeys(logins))
        if len(logins) > MAX_ASSIGNEES or not all(map(self.can_be_assigned, logins)):
            raise build_validation_error(
                "Issue", "assignees", f"assignees {', '.join(logins)} cannot be assigned to this issue"
            )
        return logins

    def _record_and_emit_event(self, action: str, by: str, **details: Json) -> None:
        self._record_event(action, by, **details)
        self._emit_webhook(action, by, **details)

    def _record_event(self, action: str, by: str, **details: Json) -> None:
        event = {
            "id": generate_id(),
            "event": action,
            "actor": build_user_json(by),
            "created_at": format_optional_timestamp(get_current_time()),
            **details,
        }
        if label := details.get("label"):
            event["label"] = {"name": label["name"], "color": label["color"]}
        self.events.append(event)

    def _emit_webhook(self, action: str, by: str, **fields: Any) -> None:
        self.updated_at = get_current_time()
        self.repo.emit_webhook("issues", by, action=action, issue=self.as_json(), **fields)


def _validate_text(title: str, body: str | None) -> None:
    if not title.strip():
        raise build_validation_error("Issue", "title", "title can't be blank", "missing_field")
    validate_length("Issue", "title", title, MAX_TITLE_LENGTH)
    validate_length("Issue", "body", body, MAX_BODY_LENGTH)
