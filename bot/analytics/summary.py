"""The data of a repository's overview page."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session, joinedload

from bot.analytics.failed_runs import FailedRunStatistics, load_failed_run_statistics
from bot.analytics.flake_list import FlakeFilter, FlakeQuery, FlakeSummary, get_failure_display_name
from bot.analytics.pagination import Pagination
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Backfill, Repository
from bot.db.queries.issues import count_imported_issues, is_issue_import_complete
from bot.db.queries.quarantines import select_active_quarantines
from bot.db.queries.repositories import BACKFILL_PERIOD
from bot.history.verdict_outcomes import Accuracy, compute_accuracy
from bot.history.visibility import hide_private_output

MAX_FLAKES = 6
MAX_QUARANTINES = 5


@dataclass(frozen=True)
class ImportProgress:
    """The progress of the backfill of runs and of the import of issues."""

    imported_day_count: int
    total_day_count: int
    run_count: int
    is_backfill_complete: bool
    issue_count: int
    is_issue_import_complete: bool


@dataclass(frozen=True)
class ExpiringQuarantine:
    flake_id: int
    name: str
    ends_at: datetime
    created_by: str | None


@dataclass(frozen=True)
class RepositorySummary:
    import_progress: ImportProgress | None
    flake_count: int
    lost_seconds: int
    costliest_flakes: list[FlakeSummary]
    failed_runs: FailedRunStatistics
    accuracy: Accuracy
    quarantine_count: int
    expiring_quarantines: list[ExpiringQuarantine]  # earliest end first


def load_repository_summary(session: Session, repository: Repository, now: datetime) -> RepositorySummary:
    query = FlakeQuery(session, repository, now)
    flake_ids = [flake.statistics.id for flake in query.flakes]
    flakes, lost_seconds = query.load_page(FlakeFilter(), Pagination(1, MAX_FLAKES))
    active = select_active_quarantines(repository.id).options(joinedload(Quarantine.failure_group))
    quarantines, quarantine_count = Pagination(1, MAX_QUARANTINES).load_rows(
        session, active.order_by(Quarantine.ends_at)
    )
    return RepositorySummary(
        import_progress=_load_import_progress(session, repository),
        flake_count=flakes.total,
        lost_seconds=lost_seconds,
        costliest_flakes=flakes.items,
        failed_runs=load_failed_run_statistics(session, repository.id, flake_ids, now),
        accuracy=compute_accuracy(session, repository.id, now),
        quarantine_count=quarantine_count,
        expiring_quarantines=[_build_expiring_quarantine(repository, quarantine) for quarantine in quarantines],
    )


def _build_expiring_quarantine(repository: Repository, quarantine: Quarantine) -> ExpiringQuarantine:
    name = get_failure_display_name(hide_private_output(repository, quarantine.failure_group.example))
    return ExpiringQuarantine(quarantine.failure_group_id, name, quarantine.ends_at, quarantine.created_by)


def _load_import_progress(session: Session, repository: Repository) -> ImportProgress | None:
    """Return None once both imports are complete."""
    backfill = session.get(Backfill, repository.id)
    has_all_runs = bool(backfill and backfill.finished_at)
    has_all_issues = is_issue_import_complete(session, repository.id)
    if has_all_runs and has_all_issues:
        return None
    imported_day_count = (backfill.started_at - backfill.cursor_at).days if backfill else 0
    return ImportProgress(
        imported_day_count=BACKFILL_PERIOD.days if has_all_runs else imported_day_count,
        total_day_count=BACKFILL_PERIOD.days,
        run_count=backfill.run_count if backfill else 0,
        is_backfill_complete=has_all_runs,
        issue_count=count_imported_issues(session, repository.id),
        is_issue_import_complete=has_all_issues,
    )
