"""Loads the history of a failure group. Statements are built once, because that costs more than executing them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time
from typing import Any

from sqlalchemy import Boolean, Integer, Select, bindparam, cast, exists, func, select
from sqlalchemy.orm import Session, aliased

from bot.classification.evidence import EXTENDED_HISTORY_WINDOW, HISTORY_WINDOW, FailureHistory, OccurrenceEvidence
from bot.db.models.failures import FailureGroup, Occurrence, VerdictOutcome
from bot.db.models.issues import Issue
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.db.queries.occurrences import COUNTS_TOWARDS_RATE
from bot.db.statements import query_rows
from bot.domain.ci import Trigger

MAX_HISTORY_JOBS = 200
MIN_RECENT_CHANGES = 5  # A failure on fewer changes and base commits than this in `HISTORY_WINDOW` is rare.
MAX_JOBS_PER_PULL = 20  # Recovered and persistent failures each have this limit, so neither displaces the other.

_HEAD_RUN = aliased(Run)
_HAS_HEAD_TREE = (
    exists()
    .where(
        _HEAD_RUN.repository_id == Run.repository_id,
        _HEAD_RUN.commit == PullRequest.head_commit,
        _HEAD_RUN.tree_id == Run.tree_id,
    )
    .correlate(Run, PullRequest)
)
# A fork's run is trusted once a maintainer has merged the code that it tested.
_IS_MERGED = (
    exists()
    .where(
        PullRequest.repository_id == Run.repository_id,
        PullRequest.number == Run.pull_number,
        PullRequest.merged_at.is_not(None),
        (PullRequest.head_commit == Run.commit)
        | _HAS_HEAD_TREE
        | (
            (Run.trigger == Trigger.MERGE_QUEUE)
            & (Run.created_at >= func.coalesce(PullRequest.pushed_at, Run.created_at))
        ),
    )
    .correlate(Run)
)
_IS_UNTRUSTED = Run.fork & ~_IS_MERGED


def _build_failed_jobs_query() -> Select[Any]:
    """Build the query for one page of a failure group's jobs, newest first, with one row per job."""
    flags = (Occurrence.recovered, Occurrence.is_absent_in_next_run)
    page = (
        select(Occurrence.occurred_at, Occurrence.job_id)
        .add_columns(*(cast(func.min(cast(flag, Integer)), Boolean).label(flag.key) for flag in flags))
        .where(Occurrence.failure_group_id == bindparam("group_id"), Occurrence.occurred_at >= bindparam("since"))
        .where(COUNTS_TOWARDS_RATE)
        .group_by(Occurrence.occurred_at, Occurrence.job_id)
        .order_by(Occurrence.occurred_at.desc(), Occurrence.job_id.desc())
        .limit(bindparam("limit"))
        .offset(bindparam("offset"))
        .subquery()
    )
    return (
        select(page.c.occurred_at, Run.created_at, Job.job_key, Run.commit, Run.branch, Run.on_base, Run.pull_number)
        .add_columns(Run.author, _IS_UNTRUSTED, page.c.recovered, page.c.is_absent_in_next_run, Job.url, Job.id)
        .join_from(page, Job, Job.id == page.c.job_id)
        .join(Run, Run.id == Job.run_id)
        .order_by(page.c.occurred_at.desc(), page.c.job_id.desc())
    )


_FAILED_JOBS = _build_failed_jobs_query()
_EXCUSED_JOB_TIME = (
    select(Occurrence.occurred_at)
    .join(VerdictOutcome)
    .where(Occurrence.failure_group_id == bindparam("group_id"), Occurrence.occurred_at >= bindparam("since"))
    .where(VerdictOutcome.outcome != "passed_on_rerun")
    .group_by(Occurrence.occurred_at, Occurrence.job_id)
    .order_by(Occurrence.occurred_at.desc(), Occurrence.job_id.desc())
    .limit(1)
    .offset(bindparam("offset"))
)
_RUN_COUNTS = (
    select(DailyRunCount.job_key, func.sum(DailyRunCount.run_count))
    .where(DailyRunCount.repository_id == bindparam("repository"), DailyRunCount.job_key.in_(bindparam("job_keys")))
    .where(DailyRunCount.day >= bindparam("since"))
    .group_by(DailyRunCount.job_key)
)


def load_failure_history(session: Session, failure_group: FailureGroup, now: datetime) -> FailureHistory:
    """Load the newest `MAX_HISTORY_JOBS` jobs with `failure_group`, and the run counts of the same period.

    The period is `HISTORY_WINDOW`, or `EXTENDED_HISTORY_WINDOW` for a rare failure that has older occurrences.
    A pull request's jobs beyond `MAX_JOBS_PER_PULL` count neither as failures nor as runs, so that one broken
    change cannot displace the other evidence or determine the rate.
    """
    recent_since, extended_since = now - HISTORY_WINDOW, now - EXTENDED_HISTORY_WINDOW
    since = max(extended_since, failure_group.withdrawn_at or extended_since)
    occurrences: list[OccurrenceEvidence] = []
    omitted: list[OccurrenceEvidence] = []
    job_counts = Counter[tuple[int | None, bool]]()
    recent_changes = set()
    for occurrence in _iterate_failed_jobs(session, failure_group, since):
        if occurrence.occurred_at >= recent_since:
            recent_changes.add(occurrence.pull_number or occurrence.commit)
        elif len(recent_changes) >= MIN_RECENT_CHANGES:
            break
        job_counts[key := (occurrence.pull_number, occurrence.recovered)] += 1
        (omitted if occurrence.pull_number and job_counts[key] > MAX_JOBS_PER_PULL else occurrences).append(occurrence)
        if len(occurrences) == MAX_HISTORY_JOBS:
            since = occurrence.occurred_at
            break
    is_extended = bool(occurrences) and occurrences[-1].occurred_at < recent_since
    since = since if is_extended else max(since, recent_since)
    max_day_count = (EXTENDED_HISTORY_WINDOW if is_extended else HISTORY_WINDOW).days
    day_count = min((now - datetime.combine(since.date(), time(), UTC)).days + 1, max_day_count)
    run_counts = _load_run_counts(session, failure_group, {occurrence.job_key for occurrence in occurrences}, since)
    omitted_job_counts = Counter[int | None]()
    for occurrence in omitted:
        if run_counts.get(occurrence.job_key):
            run_counts[occurrence.job_key] -= 1
            omitted_job_counts[occurrence.pull_number] += 1
    return FailureHistory(
        tuple(occurrences),
        run_counts,
        day_count,
        bool(failure_group.declared_by),
        failure_group.fixed_at,
        omitted_job_counts,
    )


def list_persistent_occurrences(job: Job) -> list[Occurrence]:
    """Return the occurrences of `job` that did not pass on a retry inside it."""
    return [occurrence for occurrence in job.occurrences if not occurrence.failure.passed_on_retry]


def list_trusted_failed_jobs(session: Session, issue: Issue, since: datetime, limit: int) -> Sequence[Job]:
    """Return the newest jobs with a group of `issue` that ran on a base branch, or recovered in a trusted run."""
    job_ids = select(Occurrence.job_id).join(FailureGroup).join(Job).join(Run).where(FailureGroup.issue_id == issue.id)
    is_trusted = Run.on_base | (Occurrence.recovered & ~_IS_UNTRUSTED)
    job_ids = job_ids.where(Occurrence.occurred_at > since, is_trusted).correlate(None)
    return session.scalars(select(Job).where(Job.id.in_(job_ids)).order_by(Job.finished_at.desc()).limit(limit)).all()


def get_excused_jobs_start(session: Session, failure_group_id: int, since: datetime, job_count: int) -> datetime:
    """Return the time of the `job_count`-th newest job with an unsettled outcome for the group, or else `since`."""
    times = query_rows(
        session, _EXCUSED_JOB_TIME, {"group_id": failure_group_id, "since": since, "offset": job_count - 1}
    )
    return times[0].occurred_at if times else since


def _iterate_failed_jobs(
    session: Session, failure_group: FailureGroup, since: datetime
) -> Iterator[OccurrenceEvidence]:
    """Yield each job with `failure_group` once, newest first. Pages double in size, so the total cost is linear."""
    job_ids, offset, limit = set(), 0, MAX_HISTORY_JOBS
    while True:
        page = query_rows(
            session, _FAILED_JOBS, {"group_id": failure_group.id, "since": since, "offset": offset, "limit": limit}
        )
        for *columns, job_id in page:
            if job_id not in job_ids:  # A concurrent insert shifts the pages.
                job_ids.add(job_id)
                yield OccurrenceEvidence(*columns)
        if len(page) < limit:
            return
        offset, limit = offset + limit, limit * 2


def _load_run_counts(
    session: Session, failure_group: FailureGroup, job_keys: set[str], since: datetime
) -> dict[str, int]:
    rows = query_rows(
        session,
        _RUN_COUNTS,
        {"repository": failure_group.repository_id, "job_keys": list(job_keys), "since": since.date()},
    )
    return {job_key: int(run_count) for job_key, run_count in rows}
