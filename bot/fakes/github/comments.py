"""A comment on an issue or a pull request."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import (
    Json,
    build_validation_error,
    format_optional_timestamp,
    generate_id,
    get_current_time,
    validate_length,
)
from bot.fakes.github.repository_base import RepositoryBase

MAX_BODY_LENGTH = 65_536
REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


class CommentThread(Protocol):
    """What a comment needs of its issue or pull request."""

    comments: list[Comment]

    @property
    def repo(self) -> RepositoryBase: ...

    @property
    def url(self) -> str: ...

    @property
    def html_url(self) -> str: ...

    @property
    def is_in_repository(self) -> bool: ...

    def build_author_json(self, login: str) -> Json: ...

    def as_json(self) -> Json: ...


def validate_comment_body(body: str) -> None:
    if not body.strip():
        raise build_validation_error("IssueComment", "body", "Body cannot be blank")
    validate_length("IssueComment", "body", body, MAX_BODY_LENGTH)


@dataclass(eq=False)
class Comment:
    issue: CommentThread = field(repr=False)
    author: str
    body: str
    id: int = field(default_factory=generate_id)
    created_at: datetime = field(default_factory=get_current_time, repr=False)
    updated_at: datetime = field(default_factory=get_current_time, repr=False)
    edits: list[str] = field(default_factory=list, repr=False)  # The body that each edit replaced.
    reaction_ids: dict[tuple[str, str], int] = field(default_factory=dict, repr=False)

    @property
    def reactions(self) -> list[str]:
        return [content for _, content in self.reaction_ids]

    @atomic
    def edit_text(self, body: str, by: str | None = None) -> None:
        validate_comment_body(body)
        self.edits.append(self.body)
        self.body, self.updated_at = body, get_current_time()
        self.emit_webhook("edited", by or self.author, changes={"body": {"from": self.edits[-1]}})

    @atomic
    def delete_comment(self, by: str = "owner") -> None:
        self.issue.comments.remove(self)
        del self.issue.repo.get_index(Comment)[self.id]
        self.emit_webhook("deleted", by)

    @atomic
    def add_reaction(self, login: str, content: str) -> None:
        if content not in REACTIONS:
            raise build_validation_error("Reaction", "content", f"{content} is not a reaction")
        self.reaction_ids.setdefault((login, content), generate_id())

    def build_reaction_json(self, login: str, content: str) -> Json:
        return {"id": self.reaction_ids[login, content], "user": build_user_json(login), "content": content}

    def emit_webhook(self, action: str, sender: str, **fields: Any) -> None:
        payload = {"issue": self.issue.as_json(), "comment": self.as_json()}
        self.issue.repo.emit_webhook("issue_comment", sender, action=action, **payload, **fields)

    def as_json(self) -> Json:
        return {
            "id": self.id,
            "url": f"{self.issue.repo.url}/issues/comments/{self.id}",
            "html_url": f"{self.issue.html_url}#issuecomment-{self.id}",
            "issue_url": self.issue.url,
            "body": self.body,
            **self.issue.build_author_json(self.author),
            "created_at": format_optional_timestamp(self.created_at),
            "updated_at": format_optional_timestamp(self.updated_at),
        }
