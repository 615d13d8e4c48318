"""The causes of failed runs on pull requests, by day."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import Date, case, func, select
from sqlalchemy.orm import Session

from bot.analytics.flake_statistics import (
    build_failed_jobs_filter,
    compute_period_start,
    list_affected_pull_numbers,
    list_period_days,
)
from bot.classification.verdict import VerdictLabel
from bot.db.models.failures import Occurrence
from bot.db.models.repositories import Backfill
from bot.db.models.runs import Job, Run

# A run is counted under the highest value among its failures.
FLAKY, INFRASTRUCTURE, BROKEN_ON_BASE, NOT_EXCUSED = FAILURE_CAUSES = range(4)


@dataclass(frozen=True)
class DailyFailedRuns:
    day: date
    total: int
    flaky: int
    infrastructure: int
    broken_on_base: int
    not_excused: int


@dataclass(frozen=True)
class FailedRunStatistics:
    total: int
    unrelated_count: int
    pull_request_count: int  # with an unrelated failed run or a flake, also before the installation
    days: list[DailyFailedRuns]


def load_failed_run_statistics(
    session: Session, repository_id: int, flake_ids: Collection[int], now: datetime
) -> FailedRunStatistics:
    """Count the failed runs since the installation. The backfill reads only re-run ones, a biased sample."""
    installed_at = session.scalar(select(Backfill.started_at).filter_by(repository_id=repository_id)) or now
    failure_cause = case(
        (Job.failure_count == 0, NOT_EXCUSED),
        (Occurrence.recovered & (Occurrence.verdict == VerdictLabel.INFRASTRUCTURE.value), INFRASTRUCTURE),
        (Occurrence.recovered, FLAKY),
        (~Job.complete, NOT_EXCUSED),
        (Occurrence.verdict == VerdictLabel.FLAKY.value, FLAKY),
        (Occurrence.verdict == VerdictLabel.INFRASTRUCTURE.value, INFRASTRUCTURE),
        (Occurrence.verdict == VerdictLabel.BROKEN_ON_BASE.value, BROKEN_ON_BASE),
        else_=NOT_EXCUSED,
    )
    is_ignored = Job.recorded & Job.output_error.is_(None) & Occurrence.id.is_(None)
    runs = (
        select(func.date(func.min(Job.finished_at), type_=Date), func.max(failure_cause), func.min(Run.pull_number))
        .join_from(Job, Run)
        .outerjoin(Occurrence)
        .where(build_failed_jobs_filter(repository_id, max(compute_period_start(now), installed_at)))
        .where(Run.pull_number.is_not(None), ~is_ignored)
        .group_by(Job.run_id)
    )
    rows = session.connection().execute(runs).all()
    counts = Counter((day, cause) for day, cause, _ in rows)
    pull_numbers = [pull_number for _, cause, pull_number in rows if cause != NOT_EXCUSED]
    counts_by_day = {day: [counts[day, cause] for cause in FAILURE_CAUSES] for day in list_period_days(now)}
    days = [DailyFailedRuns(day, sum(day_counts), *day_counts) for day, day_counts in counts_by_day.items()]
    affected_numbers = list_affected_pull_numbers(session, repository_id, flake_ids, now).union(pull_numbers)
    return FailedRunStatistics(len(rows), len(pull_numbers), len(affected_numbers), days)
