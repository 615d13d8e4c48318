"""Tracks whether the verdicts that excused a failure were correct, so that the bot can state its accuracy."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, bindparam, case, exists, func, select, tuple_
from sqlalchemy.orm import Session, aliased

from bot.classification.evidence import HISTORY_WINDOW
from bot.classification.verdict import Verdict, VerdictLabel
from bot.db.models.failures import Occurrence, VerdictOutcome
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job, Retry, Run
from bot.db.statements import build_upsert
from bot.domain.ci import FAILED_CONCLUSIONS
from bot.history.occurrences import get_excused_jobs_start
from bot.messages.verdicts import render_verdict_reason

MAX_UPDATED_OUTCOMES = 200


@dataclass(frozen=True)
class Accuracy:
    """The outcomes of the last 30 days' excused failures, each counted once, and of their automatic retries."""

    passed_on_rerun: int = 0
    kept_failing: int = 0
    broke_base: int = 0  # after its pull request was merged
    not_known: int = 0
    base_was_broken: int = 0  # These are expected to keep failing until the base is fixed, so they are undecided.
    retries_passed: int = 0
    retries_failed: int = 0

    @property
    def wrong_count(self) -> int:
        return self.kept_failing + self.broke_base

    @property
    def decided_count(self) -> int:
        return self.passed_on_rerun + self.wrong_count


def compute_accuracy(session: Session, repository_id: int, now: datetime) -> Accuracy:
    recent = (
        select(VerdictOutcome.outcome, func.count())
        .filter_by(repository_id=repository_id)
        .where(VerdictOutcome.occurred_at >= now - HISTORY_WINDOW)
    )
    counts = dict(session.execute(recent.group_by(VerdictOutcome.outcome)).all())
    retry_counts = _count_retry_outcomes(session, repository_id, now - HISTORY_WINDOW)
    return Accuracy(
        passed_on_rerun=counts.get("passed_on_rerun", 0),
        kept_failing=counts.get("kept_failing", 0),
        broke_base=counts.get("broke_base", 0),
        not_known=counts.get("not_known", 0),
        base_was_broken=counts.get("base_was_broken", 0),
        retries_passed=retry_counts["passed"],
        retries_failed=retry_counts["failed"],
    )


def record_verdicts(session: Session, verdicts: Mapping[Occurrence, Verdict]) -> None:
    """Store each occurrence's verdict, and update the outcomes of each failure group in which one changed."""
    changed_at: dict[int, datetime] = {}
    for occurrence, verdict in verdicts.items():
        has_changed = occurrence.verdict != verdict.label
        occurrence.verdict, occurrence.reason = verdict.label.value, render_verdict_reason(verdict)
        if not has_changed or not occurrence.failure_group_id:
            continue
        changed_at[occurrence.failure_group_id] = occurrence.occurred_at
        if verdict.is_unrelated and not occurrence.recovered:  # A verdict after the pass predicts nothing.
            key = {
                "occurrence_id": occurrence.id,
                "repository_id": occurrence.job.repository_id,
                "occurred_at": occurrence.occurred_at,
            }
            upsert = build_upsert(session, VerdictOutcome).values(**key, label=verdict.label.value, outcome="not_known")
            session.execute(upsert.on_conflict_do_nothing())
    for failure_group_id, occurred_at in changed_at.items():
        update_verdict_outcomes(session, failure_group_id, occurred_at)


def update_verdict_outcomes(session: Session, failure_group_id: int, now: datetime) -> None:
    """Update a group's verdict outcomes in the newest `MAX_UPDATED_OUTCOMES` jobs that have an unsettled one."""
    since = get_excused_jobs_start(session, failure_group_id, now - HISTORY_WINDOW, MAX_UPDATED_OUTCOMES)
    for verdict_outcome, outcome in session.execute(_OUTCOMES, {"group_id": failure_group_id, "since": since}).all():
        verdict_outcome.outcome = outcome


def _count_retry_outcomes(session: Session, repository_id: int, since: datetime) -> Counter[str]:
    """Count the automatic retries that `passed` and that `failed`. One that is running or was cancelled is neither.

    A failed job without output to show is in `ignore-checks` or is an aggregate job, and does not count.
    """
    rerun_job = exists().where(Job.run_id == Retry.run_id, Job.attempt == Retry.attempt + 1)
    has_output = (Job.failure_count > 0) | Job.output_error.is_not(None)
    has_ended = (Run.attempt > Retry.attempt + 1) | Run.conclusion.in_(("success", "failure"))
    outcome = case(
        (rerun_job.where(Job.conclusion.in_(FAILED_CONCLUSIONS), has_output), "failed"),
        (rerun_job.where(~Job.recorded | (Job.conclusion == "cancelled")), "undecided"),
        (has_ended & rerun_job.where(Job.conclusion == "success"), "passed"),
        else_="undecided",
    )
    retries = select(outcome).join_from(Retry, Run).where(Run.repository_id == repository_id)
    automatic = retries.where(Retry.requested_by.is_(None), Retry.state == "sent", Retry.requested_at >= since)
    return Counter(session.scalars(automatic))


def _build_kept_failing_condition() -> ColumnElement[bool]:
    """Build the condition that the job's next run on that pull request had the failure and did not recover.

    A base that is still broken explains that, and does not count.
    """
    later_occurrence, job, run = aliased(Occurrence), aliased(Job), aliased(Run)
    next_run = (
        select(job.id)
        .join_from(run, job, job.run_id == run.id)
        .where(run.repository_id == Run.repository_id, run.pull_number == Run.pull_number)
        .where(job.job_key == Job.job_key, job.conclusion.not_in(("cancelled", "skipped")))
        .where(tuple_(job.finished_at, job.id) > tuple_(Job.finished_at, Job.id))
        .order_by(job.finished_at, job.id)
        .limit(1)
        .correlate(Job, Run)
    )
    has_same_failure = exists().where(
        later_occurrence.job_id == next_run.scalar_subquery(),
        later_occurrence.failure_group_id == Occurrence.failure_group_id,
    )
    return has_same_failure.where(
        ~later_occurrence.recovered, ~_IS_BROKEN_ON_BASE | (later_occurrence.verdict == VerdictLabel.NEW.value)
    ).correlate_except(later_occurrence)


def _build_broke_base_condition() -> ColumnElement[bool]:
    """Build the condition that the base's first two runs of that job after the merge both had the failure.

    A single one would be the flake again.
    """
    later_occurrence, job, run = aliased(Occurrence), aliased(Job), aliased(Run)
    first_runs = (
        select(job.id)
        .join(run, job.run_id == run.id)
        .where(
            job.repository_id == Job.repository_id,
            job.job_key == Job.job_key,
            job.base_branch == PullRequest.base_branch,
        )
        .where(job.finished_at > PullRequest.merged_at, run.created_at >= PullRequest.merged_at, job.tested)
        .order_by(job.finished_at)
        .limit(2)
        .correlate(Job, PullRequest)
    )
    failure_count = select(func.count(later_occurrence.job_id.distinct())).where(
        later_occurrence.job_id.in_(first_runs), ~later_occurrence.recovered
    )
    # Adding 0 keeps SQLite from using the failure group's index, which would scan a flake's history for each verdict.
    return (
        failure_count.where(later_occurrence.failure_group_id + 0 == Occurrence.failure_group_id)
        .correlate(Occurrence)
        .scalar_subquery()
        == 2
    )


_IS_BROKEN_ON_BASE = VerdictOutcome.label == VerdictLabel.BROKEN_ON_BASE.value
_OUTCOME = case(
    (Occurrence.recovered, "passed_on_rerun"),
    (~_IS_BROKEN_ON_BASE & _build_broke_base_condition(), "broke_base"),
    (_build_kept_failing_condition(), "kept_failing"),
    (_IS_BROKEN_ON_BASE, "base_was_broken"),
    else_="not_known",
)
_OUTCOMES = (
    select(VerdictOutcome, _OUTCOME)
    .join_from(Occurrence, VerdictOutcome)
    .join(Job)
    .join(Run)
    .outerjoin(PullRequest, (PullRequest.repository_id == Run.repository_id) & (PullRequest.number == Run.pull_number))
    .where(Occurrence.failure_group_id == bindparam("group_id"), Occurrence.occurred_at >= bindparam("since"))
    .where(VerdictOutcome.outcome != "passed_on_rerun", VerdictOutcome.outcome != _OUTCOME)
)
