"""The cost and the trend of each failure group, over the same period as in a flake's issue."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, Date, Integer, and_, case, cast, func, select, text
from sqlalchemy.orm import Session

from bot.classification.evidence import HISTORY_WINDOW
from bot.classification.statistics import compute_wilson_interval
from bot.classification.verdict import VerdictLabel
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.repositories import Repository
from bot.db.models.runs import HAS_FAILED_CONCLUSION, DailyRunCount, Job, Run
from bot.db.queries.occurrences import COUNTS_TOWARDS_RATE
from bot.history.visibility import hide_private_output
from bot.messages.summary import FlakeCost

RECENT_DAYS = 7
_IS_AFTER_WITHDRAWAL = FailureGroup.withdrawn_at.is_(None) | (Occurrence.occurred_at > FailureGroup.withdrawn_at)


class Trend(StrEnum):
    RISING = "rising"
    STEADY = "steady"
    FALLING = "falling"


class FlakeStatistics(NamedTuple):
    id: int  # of the failure group
    failure_count: int = 0  # jobs
    recovered_count: int = 0  # jobs that passed on the same code
    pull_request_count: int = 0  # with a failed job
    lost_seconds: int = 0
    evidence_count: int = 0  # occurrences since any withdrawal that recovered or have the verdict `flaky`
    last_seen_at: datetime | None = None


def list_period_days(now: datetime) -> list[date]:
    return [now.date() - timedelta(days=days_ago) for days_ago in reversed(range(HISTORY_WINDOW.days))]


def compute_period_start(now: datetime) -> datetime:
    return datetime.combine(list_period_days(now)[0], time(), UTC)


def get_cost_sort_key(statistics: FlakeStatistics) -> tuple[int, int, int]:
    return -statistics.lost_seconds, -statistics.failure_count, statistics.id


def build_failed_jobs_filter(repository_id: int, since: datetime) -> ColumnElement[bool]:
    """Build the condition with the literal text of the partial index, without which the planner scans all jobs."""
    return and_(
        Job.repository_id == repository_id,
        Job.finished_at >= since,
        text(f"jobs.{HAS_FAILED_CONCLUSION}"),
        ~Job.is_derived,
    )


def list_flake_statistics(
    session: Session, repository_id: int, since: datetime, *conditions: ColumnElement[bool]
) -> list[FlakeStatistics]:
    """Return the statistics of each failure group that occurred after `since`.

    Only a failed job has a cost, and its duration is divided among its failures.
    """
    is_evidence = Occurrence.recovered | (Occurrence.verdict == VerdictLabel.FLAKY.value)
    statistics = (
        select(
            FailureGroup.id,
            func.count(Occurrence.job_id.distinct()),
            func.count(case((Occurrence.recovered, Occurrence.job_id)).distinct()),
            func.count(Run.pull_number.distinct()),
            cast(func.sum(case((Job.failure_count > 0, Job.duration_seconds // Job.failure_count), else_=0)), Integer),
            func.count(case((is_evidence & _IS_AFTER_WITHDRAWAL, 1))),
            func.max(Occurrence.occurred_at),
        )
        .join_from(FailureGroup, Occurrence)
        .outerjoin(Job, (Job.id == Occurrence.job_id) & build_failed_jobs_filter(repository_id, since))
        .outerjoin(Run)
        .where(FailureGroup.repository_id == repository_id, Occurrence.occurred_at >= since, *conditions)
        .where(COUNTS_TOWARDS_RATE)
        .group_by(FailureGroup.id)
    )
    return list(map(FlakeStatistics._make, session.connection().execute(statistics).all()))


def list_flakes_by_cost(
    session: Session, repository: Repository, since: datetime, until: datetime, limit: int
) -> list[FlakeCost]:
    """Return the tests that failed and then passed on the same code, highest cost first."""
    all_statistics = list_flake_statistics(
        session, repository.id, since, Occurrence.occurred_at <= until, _IS_AFTER_WITHDRAWAL
    )
    ranked = sorted((statistics for statistics in all_statistics if statistics.recovered_count), key=get_cost_sort_key)
    costs = (_load_flake_cost(session, repository, statistics) for statistics in ranked)
    return list(islice((cost for cost in costs if cost.failure.test), limit))


def count_daily_failures(session: Session, group_ids: Collection[int], now: datetime) -> dict[int, list[int]]:
    """Return each failure group's number of failed jobs for each day of the period, oldest first."""
    day_column = func.date(Occurrence.occurred_at, type_=Date)
    rows = session.execute(
        select(Occurrence.failure_group_id, day_column, func.count(Occurrence.job_id.distinct()))
        .where(Occurrence.failure_group_id.in_(group_ids), Occurrence.occurred_at >= compute_period_start(now))
        .where(COUNTS_TOWARDS_RATE)
        .group_by(Occurrence.failure_group_id, day_column)
    )
    counts, days = {(group_id, day): count for group_id, day, count in rows}, list_period_days(now)
    return {group_id: [counts.get((group_id, day), 0) for day in days] for group_id in group_ids}


def list_affected_pull_numbers(
    session: Session, repository_id: int, group_ids: Collection[int], now: datetime
) -> set[int]:
    """Return the pull requests on which any of `group_ids` failed a job in the period."""
    # The `+ 0` keeps SQLite from probing the history index once per group for each job.
    has_group = select(Occurrence.id).where(
        Occurrence.job_id == Job.id, (Occurrence.failure_group_id + 0).in_(group_ids)
    )
    failed_jobs = build_failed_jobs_filter(repository_id, compute_period_start(now))
    pull_numbers = select(Run.pull_number).join_from(Job, Run).where(failed_jobs, has_group.exists())
    return set(filter(None, session.scalars(pull_numbers.distinct())))


def load_recent_run_fraction(session: Session, repository_ids: Collection[int], now: datetime) -> float:
    """Return the fraction of the period's runs in the last `RECENT_DAYS`. More runs alone cause more failures."""
    days, run_count = list_period_days(now), func.sum(DailyRunCount.run_count)
    counts = select(run_count.filter(DailyRunCount.day >= days[-RECENT_DAYS]), run_count)
    in_period = counts.where(DailyRunCount.repository_id.in_(repository_ids), DailyRunCount.day >= days[0])
    recent_count, total_count = session.execute(in_period).one()
    return int(recent_count or 0) / int(total_count or 1)


def compute_trend(daily_counts: Sequence[int], expected_fraction: float) -> Trend:
    """Return whether the fraction of failures in the last `RECENT_DAYS` differs significantly from the expected."""
    lower_bound, upper_bound = compute_wilson_interval(sum(daily_counts[-RECENT_DAYS:]), sum(daily_counts))
    if lower_bound > expected_fraction and sum(daily_counts) > 2:
        return Trend.RISING
    return Trend.FALLING if upper_bound < expected_fraction else Trend.STEADY


def _load_flake_cost(session: Session, repository: Repository, statistics: FlakeStatistics) -> FlakeCost:
    failure_group = session.get_one(FailureGroup, statistics.id)
    return FlakeCost(
        failure=hide_private_output(repository, failure_group.example),
        issue_number=failure_group.issue.number if failure_group.issue else None,
        failure_count=statistics.failure_count,
        recovered_count=statistics.recovered_count,
        pull_request_count=statistics.pull_request_count,
        lost_seconds=statistics.lost_seconds,
    )
