"""The fields of GitHub's objects that the bot uses. Webhooks and the REST API name them alike."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_core import PydanticUseDefault

from bot.parsing.issues.keywords import parse_closed_issue_numbers

type WebhookBody = dict[str, Any]
NullableText = Annotated[str, BeforeValidator(lambda text: text or "")]  # GitHub sends null for empty text.


class Payload(BaseModel, frozen=True):
    @field_validator("*", mode="before")
    @classmethod
    def _replace_null_with_default(cls, value: object, info: ValidationInfo) -> object:
        """GitHub's API description allows null in far more fields than its examples show."""
        if value is None and not cls.model_fields[info.field_name or ""].is_required():
            raise PydanticUseDefault
        return value


class User(Payload, frozen=True):
    login: str
    type: str = "User"


GHOST_USER = User(login="ghost")  # GitHub's own name for a deleted account
Author = Annotated[User, BeforeValidator(lambda user: user or GHOST_USER)]


class Installation(Payload, frozen=True):
    id: int
    suspended_at: datetime | None = None


class Repository(Payload, frozen=True):
    id: int
    full_name: str
    private: bool
    html_url: str
    default_branch: str
    archived: bool = False
    visibility: str = "public"

    @property
    def is_restricted(self) -> bool:
        """Whether reading it needs a sign-in. An internal repository does, whatever its `private` says."""
        return self.private or self.visibility != "public"


class PullRequest(Payload, frozen=True):
    number: int
    state: str
    user: Author
    title: NullableText = ""
    body: NullableText = ""
    updated_at: datetime
    merged_at: datetime | None = None
    head_commit: str = Field(validation_alias=AliasPath("head", "sha"))
    head_branch: str = Field(validation_alias=AliasPath("head", "ref"))
    head_repository_id: int | None = Field(None, validation_alias=AliasPath("head", "repo", "id"))
    base_commit: str = Field(validation_alias=AliasPath("base", "sha"))
    base_branch: str = Field(validation_alias=AliasPath("base", "ref"))

    def list_closing_references(self, repository: str) -> list[int]:
        """List the issues of `repository` that the title or body names with one of GitHub's closing keywords."""
        return parse_closed_issue_numbers(f"{self.title}\n{self.body}", repository)


class Label(Payload, frozen=True):
    name: str = ""


class Issue(Payload, frozen=True):
    number: int
    title: str
    body: NullableText = ""
    user: Author
    state: str = "open"
    state_reason: str | None = None
    locked: bool = False
    labels: tuple[Label, ...] = ()
    comments: int = 0
    html_url: str
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None = None
    pull_request: dict[str, object] | None = None


class Comment(Payload, frozen=True):
    id: int
    body: NullableText = ""
    user: Author
    html_url: str
    created_at: datetime
    updated_at: datetime


class WorkflowRun(Payload, frozen=True):
    id: int
    name: NullableText = ""
    path: NullableText = ""
    event: str
    status: NullableText
    conclusion: str | None = None
    run_attempt: int = 1
    head_sha: str
    tree_id: str | None = Field(None, validation_alias=AliasPath("head_commit", "tree_id"))
    head_branch: NullableText = ""
    head_repository_id: int | None = Field(None, validation_alias=AliasPath("head_repository", "id"))
    head_owner: str = Field("", validation_alias=AliasPath("head_repository", "owner", "login"))
    actor: Author = GHOST_USER
    html_url: str
    created_at: datetime
    updated_at: datetime


class Step(Payload, frozen=True):
    name: str
    conclusion: str | None = None


class WorkflowJob(Payload, frozen=True):
    id: int
    run_id: int
    run_attempt: int = 1
    name: str
    status: str
    conclusion: str | None = None
    html_url: NullableText = ""
    created_at: datetime
    started_at: datetime
    completed_at: datetime | None = None
    steps: tuple[Step, ...] = ()


class Artifact(Payload, frozen=True):
    id: int
    name: str
    size_in_bytes: int
    created_at: datetime | None = None


class Push(Payload, frozen=True):
    class Commit(Payload, frozen=True):
        added: tuple[str, ...] = ()
        modified: tuple[str, ...] = ()
        removed: tuple[str, ...] = ()

    forced: bool = False
    commits: tuple[Commit, ...] = ()

    def may_change_path(self, path: str) -> bool:
        lists_all_commits = not self.forced and 0 < len(self.commits) < 2048
        changed_paths = ((*commit.added, *commit.modified, *commit.removed) for commit in self.commits)
        return not lists_all_commits or any(path in paths for paths in changed_paths)
