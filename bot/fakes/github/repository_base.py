"""A repository's identity, permissions, labels and webhooks."""

from abc import ABC, abstractmethod
from typing import Any
from urllib.parse import quote

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.base import Container, GitHubBase
from bot.fakes.github.installations import Installation
from bot.fakes.github.protocol import WEB_URL, Json, build_validation_error, generate_id, validate_length

MAX_LABEL_NAME_LENGTH, MAX_LABEL_DESCRIPTION_LENGTH = 50, 100


class RepositoryBase(Container, ABC):
    def __init__(self, github: GitHubBase, full_name: str, private: bool, default_branch: str) -> None:
        super().__init__()
        self.github, self.id = github, generate_id()
        self.owner, self.name = full_name.split("/")
        self.private, self.default_branch = private, default_branch
        self.archived, self.has_issues, self.is_fork = False, True, False
        self.is_internal = False
        self.installation: Installation | None = None
        self.collaborators: dict[str, str] = {}  # Maps a login to admin, write or read.
        self.labels: dict[str, Json] = {}  # By lower-case name.

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.github.url}/repos/{self.full_name}"

    @property
    def html_url(self) -> str:
        return f"{WEB_URL}/{self.full_name}"

    @abstractmethod
    def build_pull_request_links(self, branch: str) -> list[Json]:
        """Return the short form of each open pull request whose head is `branch`."""

    def get_permission(self, login: str) -> str:
        levels = (level for name, level in self.collaborators.items() if name.lower() == login.lower())
        return next(levels, "none" if self.private else "read")

    def can_write(self, login: str) -> bool:
        return self.get_permission(login) in ("admin", "write")

    def create_label(self, name: str, color: str = "ededed", description: str | None = None) -> Json:
        validate_length("Label", "name", name, MAX_LABEL_NAME_LENGTH)
        validate_length("Label", "description", description, MAX_LABEL_DESCRIPTION_LENGTH)
        if name.lower() in self.labels:
            raise build_validation_error("Label", "name", "name has already been taken", "already_exists")
        url = f"{self.url}/labels/{quote(name, safe='')}"
        label = {"id": generate_id(), "url": url, "name": name, "color": color, "description": description}
        self.labels[name.lower()] = label
        return label

    def get_or_create_label(self, name: str) -> Json:
        return self.labels.get(name.lower()) or self.create_label(name)

    def emit_webhook(self, event: str, sender: str, **fields: Any) -> None:
        if self.installation and not self.installation.suspended_at:
            envelope = {"repository": self.as_json(), "installation": {"id": self.installation.id}}
            self.github.webhooks.emit_event(event, {**fields, **envelope, "sender": build_user_json(sender)})

    def as_summary_json(self) -> Json:
        return {"id": self.id, "name": self.name, "full_name": self.full_name, "private": self.private}

    def as_link_json(self) -> Json:
        owner = build_user_json(self.owner, "User" if self.is_fork else "Organization")
        return self.as_summary_json() | {
            "owner": owner,
            "fork": self.is_fork,
            "url": self.url,
            "html_url": self.html_url,
        }

    def as_json(self) -> Json:
        settings = {"default_branch": self.default_branch, "archived": self.archived, "has_issues": self.has_issues}
        visibility = "internal" if self.is_internal else "private" if self.private else "public"
        return self.as_link_json() | settings | {"visibility": visibility}
