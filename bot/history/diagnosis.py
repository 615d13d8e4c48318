"""Loads a failure group's diagnosis from the database. Every query is bounded, and none scans the jobs."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import ColumnElement, Integer, Subquery, cast, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from bot.db.models.failures import FailureGroup, Occurrence, SuspectRange
from bot.db.models.issues import Issue
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Repository
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.db.queries.occurrences import COUNTS_TOWARDS_RATE
from bot.diagnosis.advice import build_advice
from bot.diagnosis.onset import Onset, SuspectCommits, find_onset
from bot.diagnosis.platforms import compare_platforms
from bot.diagnosis.rates import TREND_WEEK_COUNT, FailedJob, FailureTimeSeries, compute_window_start
from bot.diagnosis.similar_issues import SimilarIssue, rank_similar_issues
from bot.diagnosis.summary import Diagnosis, OccurrenceDetail
from bot.domain.ci import CommitSummary
from bot.history.classifier import Classifier
from bot.history.visibility import hide_private_output

MAX_FAILED_JOB_COUNT = 1000
MAX_DETAIL_COUNT = 200
MAX_LISTED_JOB_COUNT = 10
MAX_ISSUE_COUNT = 500


def diagnose_failure_group(
    session: Session,
    repository: Repository,
    failure_group: FailureGroup,
    now: datetime,
    related_groups: Sequence[FailureGroup] = (),
) -> Diagnosis:
    """Diagnose `failure_group` together with `related_groups`, which are other tests' groups with the same error."""
    failure_groups = [failure_group, *related_groups]
    examples = [hide_private_output(repository, group.example) for group in failure_groups]
    occurrences = [
        replace(occurrence, failure=hide_private_output(repository, occurrence.failure))
        for occurrence in _list_latest_occurrences(session, failure_groups)
    ]
    failures = [occurrence.failure for occurrence in occurrences]
    if examples[0] not in failures:  # It may come from a user's issue.
        failures.append(examples[0])
    other_issues = (
        replace(issue, failure=hide_private_output(repository, issue.failure))
        for issue in _list_other_issues(session, failure_group)
    )
    time_series = load_failure_time_series(session, failure_groups, now.date())
    onset = find_onset(time_series)
    return Diagnosis(
        failure=examples[0],
        tests=sorted({failure.test for failure in (*examples, *failures) if failure.test}),
        occurrences=occurrences,
        advice=build_advice(failures),
        time_series=time_series,
        platforms=compare_platforms(time_series),
        onset=onset,
        suspects=find_stored_suspect_commits(session, failure_group, onset),
        similar_issues=rank_similar_issues(examples[0], other_issues),
        is_classified_broken=Classifier(session, now).is_broken(failure_group),
        quarantined_until=_find_quarantine_end(session, failure_group, now),
    )


def load_failure_time_series(
    session: Session, failure_groups: Sequence[FailureGroup], today: date
) -> FailureTimeSeries:
    """Load the failed jobs of `failure_groups` in the last `TREND_WEEK_COUNT` weeks, and the run counts."""
    start, failed_jobs = _load_failed_jobs(session, failure_groups, today - timedelta(weeks=TREND_WEEK_COUNT, days=-1))

    def count_runs[Key](key: InstrumentedAttribute[Key], *conditions: ColumnElement[bool]) -> dict[Key, int]:
        counts = select(key, func.sum(DailyRunCount.run_count)).where(DailyRunCount.day <= today, *conditions)
        rows = session.execute(counts.filter_by(repository_id=failure_groups[0].repository_id).group_by(key))
        return {value: int(run_count) for value, run_count in rows}

    has_failed = DailyRunCount.job_key.in_({job.job_key for job in failed_jobs})
    counts_by_day = count_runs(DailyRunCount.day, DailyRunCount.day >= start, has_failed)
    counts_by_job_key = count_runs(DailyRunCount.job_key, DailyRunCount.day >= compute_window_start(start, today))
    return FailureTimeSeries(today, start, failed_jobs, counts_by_day, counts_by_job_key)


def find_stored_suspect_commits(
    session: Session, failure_group: FailureGroup, onset: Onset | None
) -> SuspectCommits | None:
    """Return the suspect commits if they were fetched for the day of `onset`."""
    suspect_range = session.get(SuspectRange, failure_group.id)
    if not suspect_range or not onset or suspect_range.day != onset.day or suspect_range.commits is None:
        return None
    commits = tuple(CommitSummary(*commit) for commit in suspect_range.commits)
    return SuspectCommits(suspect_range.start_commit, suspect_range.end_commit, commits)


def _load_failed_jobs(
    session: Session, failure_groups: Sequence[FailureGroup], start: date
) -> tuple[date, tuple[FailedJob, ...]]:
    """Return the period's start and its failed jobs. At `MAX_FAILED_JOB_COUNT`, it shrinks to the whole days loaded."""
    jobs = _select_failed_job_ids(failure_groups, datetime.combine(start, time(), UTC))
    lost_seconds = Job.duration_seconds * cast(Job.conclusion != "success", Integer)
    columns = select(Job.finished_at, Job.job_key, Run.pull_number, lost_seconds, jobs.c.recovered > 0)
    joined = columns.join_from(jobs, Job, Job.id == jobs.c.job_id).join(Run, Run.id == Job.run_id)
    rows = session.execute(joined.order_by(Job.finished_at.desc(), Job.id.desc())).all()
    if len(rows) == MAX_FAILED_JOB_COUNT:
        start = min(rows[-1].finished_at + timedelta(days=1), rows[0].finished_at).date()
    return start, tuple(FailedJob(*row) for row in rows if row.finished_at.date() >= start)


def _select_failed_job_ids(failure_groups: Sequence[FailureGroup], since: datetime) -> Subquery:
    """Select one row per job, regardless of how many tests failed in it."""
    recovered = func.min(cast(Occurrence.recovered, Integer)).label("recovered")
    return (
        select(Occurrence.job_id, recovered)
        .where(Occurrence.failure_group_id.in_(group.id for group in failure_groups), Occurrence.occurred_at >= since)
        .where(COUNTS_TOWARDS_RATE)
        .group_by(Occurrence.occurred_at, Occurrence.job_id)
        .order_by(Occurrence.occurred_at.desc(), Occurrence.job_id.desc())
        .limit(MAX_FAILED_JOB_COUNT)
        .subquery()
    )


def _list_latest_occurrences(session: Session, failure_groups: Sequence[FailureGroup]) -> list[OccurrenceDetail]:
    """Return the newest occurrences, and one from each of the newest jobs, because one job may have hundreds."""
    newest_first = (Occurrence.occurred_at.desc(), Occurrence.id)
    is_in_groups = Occurrence.failure_group_id.in_(group.id for group in failure_groups)
    ids = select(Occurrence.id, Occurrence.job_id).where(is_in_groups).order_by(*newest_first)
    rows = session.execute(ids.limit(MAX_DETAIL_COUNT * MAX_LISTED_JOB_COUNT)).all()
    one_id_per_job = list({row.job_id: row.id for row in rows}.values())[:MAX_LISTED_JOB_COUNT]
    job_columns = (Run.branch, Run.pull_number, Job.id, Job.name, Job.url)
    details = (
        select(Occurrence.occurred_at, *job_columns, Occurrence.recovered, Occurrence.failure)
        .join_from(Occurrence, Job)
        .join(Run)
        .where(Occurrence.id.in_([*one_id_per_job, *(row.id for row in rows[:MAX_DETAIL_COUNT])]))
    )
    return [OccurrenceDetail(*row) for row in session.execute(details.order_by(*newest_first))]


def _list_other_issues(session: Session, failure_group: FailureGroup) -> list[SimilarIssue]:
    """Return the repository's newest other issues, each with its first failure."""
    first_example = select(FailureGroup.example).where(FailureGroup.issue_id == Issue.id).order_by(FailureGroup.id)
    issues = select(Issue.number, Issue.state == "closed", first_example.limit(1).scalar_subquery()).where(
        Issue.repository_id == failure_group.repository_id,
        Issue.number.is_not(None),
        Issue.state != "gone",
        Issue.id.is_distinct_from(failure_group.issue_id),
    )
    rows = session.execute(issues.order_by(Issue.number.desc()).limit(MAX_ISSUE_COUNT))
    return [SimilarIssue(number, is_closed, example) for number, is_closed, example in rows if number and example]


def _find_quarantine_end(session: Session, failure_group: FailureGroup, now: datetime) -> date | None:
    ends_at = session.scalar(select(func.max(Quarantine.ends_at)).filter_by(failure_group_id=failure_group.id))
    return ends_at.date() if ends_at and ends_at > now else None
