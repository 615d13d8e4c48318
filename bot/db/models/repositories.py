"""Installations, repositories and per-repository state."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.db.models.base import Base, PrimaryKey, create_cascade_foreign_key
from config.repository.inheritance import SettingsLayers, SettingSource, build_layer, merge_layers

SUSPENDED_UNTIL = datetime(9000, 1, 1, tzinfo=UTC)


class Installation(Base):
    __tablename__ = "installations"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    paused_until: Mapped[datetime | None]  # by a rate limit, or by being suspended


class Repository(Base):
    __tablename__ = "repositories"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)  # GitHub's, which a rename keeps
    installation_id: Mapped[int]
    full_name: Mapped[str] = mapped_column(index=True)
    default_branch: Mapped[str]
    private: Mapped[bool]
    url: Mapped[str]
    settings: Mapped[dict[str, Any] | None]  # the last valid settings; None until the first load
    invalid_settings_file: Mapped[bytes | None]  # its content, while it has errors
    # The same two for the file in the owner's `.github` repository, and that repository's name once it had the file.
    owner_settings: Mapped[dict[str, Any] | None]
    invalid_owner_settings_file: Mapped[bytes | None]
    owner_settings_source: Mapped[str | None]
    archived: Mapped[bool] = mapped_column(default=False)
    removed_at: Mapped[datetime | None]  # from the installation
    gate_seen_at: Mapped[datetime | None]  # when `flakebot gate` last asked for the quarantine list
    redaction_stage: Mapped[str | None]  # a `RedactionStage` while text from before schema 0002 awaits redaction
    redaction_cursor: Mapped[int | None]  # the last job id or thread number that the stage has processed
    # By job key: the `Suite` that a workflow file shows, where the job's name alone suggests another.
    job_suites: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)

    @property
    def lacks_valid_settings(self) -> bool:
        """Whether the settings file is invalid and no earlier version of it set any key."""
        return self.invalid_settings_file is not None and not self.settings

    @property
    def settings_layers(self) -> SettingsLayers:
        owner_is_invalid = self.invalid_owner_settings_file is not None
        return [
            build_layer(SettingSource.OWNER, self.owner_settings, is_file_invalid=owner_is_invalid),
            build_layer(SettingSource.REPOSITORY, self.settings, is_file_invalid=self.lacks_valid_settings),
        ]

    @property
    def effective_settings(self) -> dict[str, Any]:
        return merge_layers(self.settings_layers)


class Token(Base):
    """An API token with which a repository's CI jobs read its quarantine list and upload output."""

    __tablename__ = "tokens"

    digest: Mapped[str] = mapped_column(primary_key=True)  # The token itself is shown once, and not stored.
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    created_at: Mapped[datetime]


class Backfill(Base):
    """The progress of importing a repository's past runs."""

    __tablename__ = "backfills"

    repository_id: Mapped[int] = create_cascade_foreign_key("repositories", primary_key=True)
    started_at: Mapped[datetime]
    cursor_at: Mapped[datetime]  # Runs created after this time are imported.
    run_count: Mapped[int] = mapped_column(default=0)
    finished_at: Mapped[datetime | None]


class Activity(Base):
    """An audit record."""

    __tablename__ = "activity"
    __table_args__ = (Index(None, "repository_id", "pull_number"), Index(None, "repository_id", "created_at"))

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    created_at: Mapped[datetime]
    actor: Mapped[str | None]  # None for the bot
    action: Mapped[str]  # plain text that follows the actor's name
    reason: Mapped[str]
    pull_number: Mapped[int | None]
    failure_group_id: Mapped[int | None] = create_cascade_foreign_key("failure_groups", index=True)
