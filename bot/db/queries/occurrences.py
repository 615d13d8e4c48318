"""Queries about the occurrences of an issue's failure groups, and about the runs around them."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta

from sqlalchemy import ColumnElement, Select, case, func, select
from sqlalchemy.orm import Session

from bot.classification.evidence import HISTORY_WINDOW
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Issue
from bot.db.models.quarantines import Quarantine
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.domain.ci import SHARDED_KEY_SUFFIX
from bot.policy.issue_closing import PassStreak

COUNTS_TOWARDS_RATE = Occurrence.job.has(~Job.is_stress_run)  # The daily run counts omit those jobs too.


def select_issue_occurrences(issue: Issue) -> Select[Occurrence]:
    """Select the occurrences of the failure groups of `issue`, newest first."""
    occurrences = select(Occurrence).join(FailureGroup).where(FailureGroup.issue_id == issue.id)
    return occurrences.order_by(Occurrence.occurred_at.desc())


def find_last_issue_failure_time(session: Session, issue: Issue) -> datetime | None:
    return session.scalar(select_issue_occurrences(issue).with_only_columns(Occurrence.occurred_at).limit(1))


def load_last_failure_times(session: Session, issue: Issue) -> dict[int, datetime]:
    """Return the time of the last occurrence by failure group id, for the groups of `issue` that have one."""
    last_time = select(func.max(Occurrence.occurred_at)).where(Occurrence.failure_group_id == FailureGroup.id)
    rows = session.execute(select(FailureGroup.id, last_time.scalar_subquery()).filter_by(issue_id=issue.id))
    return {group_id: occurred_at for group_id, occurred_at in rows if occurred_at}


def count_issue_failed_jobs(session: Session, issue: Issue, since: datetime) -> int:
    jobs = select(func.count(Occurrence.job_id.distinct())).join(FailureGroup).where(FailureGroup.issue_id == issue.id)
    return session.scalar(jobs.where(Occurrence.occurred_at >= since, COUNTS_TOWARDS_RATE)) or 0


def has_failed_in_quarantine(session: Session, issue: Issue, now: datetime) -> bool:
    """Return whether a failure group of `issue` has occurred since its active quarantine started."""
    active = select(Quarantine.id).join(FailureGroup).where(FailureGroup.issue_id == issue.id, Quarantine.ends_at > now)
    occurrences = active.join(Occurrence, Occurrence.failure_group_id == FailureGroup.id)
    return session.scalar(occurrences.where(Occurrence.occurred_at > Quarantine.started_at).limit(1)) is not None


def list_issue_job_keys(session: Session, issue: Issue, last_failed_at: datetime) -> Sequence[str]:
    """Return the keys of the jobs in which `issue` occurred in the history window up to `last_failed_at`."""
    occurrences = select_issue_occurrences(issue).where(Occurrence.occurred_at >= last_failed_at - HISTORY_WINDOW)
    failed_job_ids = occurrences.order_by(None).with_only_columns(Occurrence.job_id)
    return session.scalars(select(Job.job_key).distinct().where(Job.id.in_(failed_job_ids))).all()


def load_issue_pass_streak(session: Session, issue: Issue, last_failed_at: datetime, since: datetime) -> PassStreak:
    """Count the runs in the history window up to `last_failed_at` and the passes after `since`, in affected jobs."""
    start, job_keys = last_failed_at - HISTORY_WINDOW, list_issue_job_keys(session, issue, last_failed_at)
    # The shards of one attempt are one run, as in the daily counts.
    run_key = Job.run_id, Job.attempt, Job.job_key, case((Job.job_key.endswith(SHARDED_KEY_SUFFIX), 0), else_=Job.id)
    jobs = select(*run_key).distinct().where(Job.repository_id == issue.repository_id, Job.job_key.in_(job_keys))
    jobs = jobs.where(Job.tested, ~Job.is_stress_run)
    daily_counts = (
        select(func.sum(DailyRunCount.run_count))
        .filter_by(repository_id=issue.repository_id)
        .where(DailyRunCount.job_key.in_(job_keys))
    )

    def load_count(query: Select[int]) -> int:
        return int(session.scalar(query) or 0)

    def count_job_runs(*conditions: ColumnElement[bool]) -> int:
        return load_count(select(func.count()).select_from(jobs.where(*conditions).subquery()))

    def count_runs_after(timestamp: datetime) -> int:
        """Use daily counts for whole days: only they predate the installation and outlast the retention of jobs."""
        midnight = datetime.combine(timestamp.date() + timedelta(days=1), time(), UTC)
        same_day_count = count_job_runs(Job.finished_at > timestamp, Job.finished_at < midnight)
        return same_day_count + load_count(daily_counts.where(DailyRunCount.day > timestamp.date()))

    failure_count = count_issue_failed_jobs(session, issue, start)
    run_count = load_count(daily_counts.where(DailyRunCount.day >= start.date())) - count_runs_after(last_failed_at)
    unpassed_count = count_job_runs(Job.finished_at > since, (Job.conclusion != "success") | Job.gated)
    return PassStreak(failure_count, max(run_count, failure_count), max(count_runs_after(since) - unpassed_count, 0))


def find_onset_commit_range(
    session: Session, failure_group: FailureGroup, branch: str, job_key: str, start: datetime, first_failed_at: datetime
) -> tuple[str | None, str | None]:
    """Return the last commit of `branch` tested before `start`, and the first that may contain the failure's cause."""
    on_branch = select(Run.commit).join_from(Job, Run).where(Job.base_branch == branch).limit(1)
    tested = on_branch.where(Job.repository_id == failure_group.repository_id, Job.job_key == job_key)
    oldest_first = tested.order_by(Job.finished_at)
    last_before = tested.where(Job.finished_at < start).order_by(Job.finished_at.desc())
    first_failed = (
        on_branch.join(Occurrence)
        .where(Occurrence.failure_group_id == failure_group.id, Occurrence.occurred_at >= first_failed_at)
        .order_by(Occurrence.occurred_at)
    )
    start_commit = session.scalar(last_before) or session.scalar(oldest_first)
    end_commit = session.scalar(first_failed) or session.scalar(oldest_first.where(Job.finished_at >= first_failed_at))
    return start_commit, end_commit
