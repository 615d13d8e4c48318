"""The list of repositories, and the status flags that explain why the bot is inactive in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from bot.db.models.issues import Issue
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import SUSPENDED_UNTIL, Installation, Repository
from bot.db.models.runs import Run
from bot.domain.ci import GENERATED_PROVIDER
from config.repository.settings import deserialize_repository_settings, list_validation_errors


@dataclass(frozen=True)
class RepositoryStatus:
    name: str
    url: str
    is_private: bool
    is_generated: bool
    is_archived: bool
    is_dry_run: bool | None  # None where the settings are hidden, as for the next
    publishes_check: bool | None
    is_suspended: bool
    rate_limited_until: datetime | None
    settings_errors: list[str]


@dataclass(frozen=True)
class RepositoryListItem:
    name: str
    is_private: bool
    open_issue_count: int
    quarantine_count: int


def load_repository_status(session: Session, repository: Repository, now: datetime) -> RepositoryStatus:
    settings = deserialize_repository_settings(repository.effective_settings)
    paused_until = session.scalar(select(Installation.paused_until).filter_by(id=repository.installation_id))
    return RepositoryStatus(
        name=repository.full_name,
        url=repository.url,
        is_private=repository.private,
        is_generated=has_generated_runs(session, [repository]),
        is_archived=repository.archived,
        is_dry_run=settings.dry_run,
        publishes_check=settings.has_check,
        is_suspended=paused_until == SUSPENDED_UNTIL,
        rate_limited_until=paused_until if paused_until and now < paused_until < SUSPENDED_UNTIL else None,
        settings_errors=[str(error) for error in list_validation_errors(repository.invalid_settings_file)],
    )


def has_generated_runs(session: Session, repositories: Sequence[Repository]) -> bool:
    runs = select(Run.id).where(Run.repository_id.in_(repository.id for repository in repositories))
    return session.scalar(runs.filter_by(provider=GENERATED_PROVIDER).limit(1)) is not None


def load_repository_list(
    session: Session, repositories: Sequence[Repository], now: datetime
) -> list[RepositoryListItem]:
    def count_rows(table: type[Issue | Quarantine], condition: ColumnElement[bool]) -> dict[int, int]:
        counts = select(table.repository_id, func.count()).group_by(table.repository_id)
        is_listed = table.repository_id.in_(repository.id for repository in repositories)
        return dict(session.execute(counts.where(is_listed, condition)).all())

    issue_counts = count_rows(Issue, (Issue.state == "open") & Issue.number.is_not(None))
    quarantine_counts = count_rows(Quarantine, Quarantine.ends_at > now)
    return [
        RepositoryListItem(row.full_name, row.private, issue_counts.get(row.id, 0), quarantine_counts.get(row.id, 0))
        for row in repositories
    ]
