"""Queries for verifying the fix of a flake: its pull request, and the jobs that show whether its test still runs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Issue
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job, Run
from bot.db.queries.occurrences import find_last_issue_failure_time, load_issue_pass_streak, select_issue_occurrences
from bot.policy.issue_closing import PassStreak

MAX_CLOSING_DELAY = timedelta(days=7)  # between a merge and a closing by hand
MAX_MERGE_DELAY = timedelta(minutes=5)  # GitHub may date the closing before the merge.


def list_claimed_issues(session: Session, pull_request: PullRequest) -> Sequence[Issue]:
    """Return the flaky issues that `pull_request` says it fixes."""
    if not pull_request.fixed_issue_numbers:
        return []
    issues = select(Issue).filter_by(repository_id=pull_request.repository_id).order_by(Issue.number)
    return session.scalars(
        issues.where(Issue.number.in_(pull_request.fixed_issue_numbers), Issue.state != "gone")
    ).all()


def list_issues_with_pending_fix(session: Session, repository_id: int) -> Sequence[Issue]:
    return session.scalars(
        select(Issue).filter_by(repository_id=repository_id, state="closed", is_fix_pending=True)
    ).all()


def find_fix_pull_number(session: Session, issue: Issue, fixed_at: datetime) -> int | None:
    """Return the last pull request that claimed to fix `issue`, and was merged shortly before its closing."""
    start = max(fixed_at - MAX_CLOSING_DELAY, issue.reopened_at or fixed_at - MAX_CLOSING_DELAY)
    merged = (
        select(PullRequest.number, PullRequest.fixed_issue_numbers)
        .filter_by(repository_id=issue.repository_id)
        .where(PullRequest.merged_at.between(start, fixed_at + MAX_MERGE_DELAY))
        .order_by(PullRequest.merged_at.desc())
    )
    return next((number for number, issue_numbers in session.execute(merged) if issue.number in issue_numbers), None)


def list_latest_issue_occurrences(session: Session, issue: Issue, limit: int) -> Sequence[Occurrence]:
    return session.scalars(select_issue_occurrences(issue).limit(limit)).all()


def find_issue_numbers_by_signature(
    session: Session, repository_id: int, signatures: Collection[str]
) -> dict[str, int]:
    """Return the open issue of each of `signatures` that has one."""
    groups = (
        select(FailureGroup.signature, Issue.number)
        .where(Issue.repository_id == repository_id, Issue.state == "open")
        .join_from(FailureGroup, Issue)
    )
    rows = session.execute(groups.where(FailureGroup.signature.in_(signatures))) if signatures else ()
    return {signature: number for signature, number in rows if number}


def find_passed_job(session: Session, job: Job, branch: str, start: datetime, end: datetime) -> Job | None:
    """Return the last pass of the namesake of `job` between `start` and `end`: on `branch`, or else outside a fork."""
    passed = (
        select(Job)
        .filter_by(repository_id=job.repository_id, job_key=job.job_key, name=job.name, conclusion="success")
        .where(Job.finished_at.between(start, end))
        .order_by(Job.finished_at.desc(), Job.id.desc())
        .limit(1)
    )
    on_branch = session.scalar(passed.filter_by(base_branch=branch))
    return on_branch or session.scalar(passed.filter_by(base_branch="").join(Run).where(~Run.fork))


def load_rate_before_fix(session: Session, issue: Issue) -> PassStreak:
    """Return the failures and runs of `issue` up to its last failure, as a streak without passes."""
    if not (last_failed_at := find_last_issue_failure_time(session, issue)):
        return PassStreak(0, 0, 0)
    return replace(load_issue_pass_streak(session, issue, last_failed_at, last_failed_at), pass_count=0)
