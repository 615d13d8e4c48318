"""Builds and uploads of external CI systems, from which runs and jobs are derived."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from bot.db.models.base import NEVER_REUSE_IDS, Base, PrimaryKey, create_cascade_foreign_key


class Build(Base):
    """One execution behind a commit status, another app's check or an upload. It is one attempt of a run."""

    __tablename__ = "builds"
    __table_args__ = (Index(None, "repository_id", "commit"), NEVER_REUSE_IDS)

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    commit: Mapped[str]
    name: Mapped[str]
    source: Mapped[str]  # STATUS, UPLOAD, or the slug of the check's app
    serial: Mapped[int]  # the id of its last status or of its check, or its uploads' attempt
    url: Mapped[str]
    branch: Mapped[str]  # as reported by the CI system, and not verified
    conclusion: Mapped[str | None]
    started_at: Mapped[datetime]
    reported_at: Mapped[datetime]
    provider: Mapped[str] = mapped_column(default="checks", server_default="checks")  # A name in `bot.ci.registry`.
    provider_path: Mapped[str | None]  # Its path in an external provider's API. None for the `checks` provider.
    fetch_error: Mapped[str | None]  # why the provider could not return its details
    version: Mapped[int] = mapped_column(default=0)  # incremented by each event
    synced_version: Mapped[int] = mapped_column(default=0)  # the last version that was applied to its run
    tested_revision: Mapped[str | None]
    run_key: Mapped[str | None]  # its run's external id
    attempt: Mapped[int] = mapped_column(default=1)

    STATUS, UPLOAD = "(status)", "(upload)"

    @property
    def is_check(self) -> bool:
        return self.source not in (self.STATUS, self.UPLOAD)

    @property
    def sort_key(self) -> tuple[datetime, int, datetime]:
        """The build's position in time.

        A final status may complete the `pending` status of an older build, so a status is ordered by its last event.
        """
        is_bare_status = self.source == self.STATUS and not self.provider_path
        return self.reported_at if is_bare_status else self.started_at, self.serial, self.reported_at


class Upload(Base):
    """The parse result that `flakebot upload` sent for one job."""

    __tablename__ = "uploads"
    __table_args__ = (UniqueConstraint("repository_id", "commit", "digest"),)

    id: Mapped[PrimaryKey]
    repository_id: Mapped[int] = create_cascade_foreign_key("repositories")
    commit: Mapped[str]
    digest: Mapped[str]
    job: Mapped[str]
    check_name: Mapped[str]
    url: Mapped[str]
    branch: Mapped[str]
    pull_number: Mapped[int | None]
    attempt: Mapped[int]
    parse_result: Mapped[str]  # as JSON
    received_at: Mapped[datetime]
    build_id: Mapped[int | None]

    @property
    def name(self) -> str:
        return self.check_name or self.job

    @property
    def attempt_key(self) -> tuple[str, int]:
        """The identity of the job attempt. Some CI systems number attempts, and others give each its own URL."""
        return self.url, self.attempt
