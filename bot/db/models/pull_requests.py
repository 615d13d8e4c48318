"""Pull requests, and the comments and check runs that the bot has published."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from bot.db.models.base import Base, PrimaryKey, create_cascade_foreign_key


class PullRequest(Base):
    __tablename__ = "pull_requests"
    __table_args__ = (
        UniqueConstraint("repository_id", "number"),
        Index(None, "repository_id", "head_commit"),
        Index(None, "repository_id", "head_branch"),
    )

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    number: Mapped[int]
    author: Mapped[str]
    open: Mapped[bool]
    head_commit: Mapped[str]
    head_branch: Mapped[str]
    head_repository_id: Mapped[int | None]
    base_commit: Mapped[str]
    base_branch: Mapped[str]
    updated_at: Mapped[datetime]
    pushed_at: Mapped[datetime | None]  # None if the head has not moved since it was first seen
    merged_at: Mapped[datetime | None]
    inspected_commit: Mapped[str | None]  # the head that the next two columns describe
    changed_files: Mapped[list[str] | None]
    proposed_settings: Mapped[bytes | None]  # the settings file, if the pull request changes it
    comment_skip_reason: Mapped[str | None]  # while it has no comment
    fixed_issue_numbers: Mapped[list[int]] = mapped_column(default=list)  # the issues that it says it closes


class StickyComment(Base):
    """The bot's comment on a pull request or an issue that is edited in place."""

    __tablename__ = "sticky_comments"

    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    external_id: Mapped[int]
    digest: Mapped[str]
    written_at: Mapped[datetime]
    summary_digest: Mapped[str]  # of the text without statistics; edits that keep it are throttled
    edit_count: Mapped[int]  # since `summary_digest` last changed


class PublishedCheck(Base):
    """The bot's check run on a commit."""

    __tablename__ = "published_checks"

    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", primary_key=True)
    commit: Mapped[str] = mapped_column(primary_key=True)
    external_id: Mapped[int | None]  # None while the outcome of the create request is unknown
    completed: Mapped[bool] = mapped_column(default=False)
    conclusion: Mapped[str | None]  # None while pending, or if it was published before schema 0008
    digest: Mapped[str | None]
