"""Runs with their jobs, failures, verdicts and re-runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from bot.classification.verdict import VerdictLabel
from bot.db.models.failures import Occurrence
from bot.db.models.repositories import Repository
from bot.db.models.runs import Job, Retry, Run
from bot.domain.ci import Trigger
from bot.history.classifier import Classifier
from bot.history.visibility import hide_private_output
from bot.messages.verdicts import render_verdict_reason
from config.repository.settings import deserialize_repository_settings

MAX_LISTED_FAILURES_PER_JOB = 100
MAX_ON_DEMAND_CLASSIFICATIONS = 30  # per page


@dataclass(frozen=True)
class FailureView:
    flake_id: int | None
    test: str | None
    error: str
    recovered: bool
    verdict: str | None
    reason: str | None  # Markdown
    is_classified_on_demand: bool  # It has no stored verdict, for example because it is on a base branch.


@dataclass(frozen=True)
class JobView:
    id: int
    name: str
    attempt: int
    conclusion: str
    url: str
    remark: str | None
    failures: list[FailureView]  # those that the change may have caused first
    omitted_failure_count: int


@dataclass(frozen=True)
class RetryView:
    attempt: int
    requested_by: str | None
    state: str


@dataclass(frozen=True)
class RunView:
    id: int
    workflow: str
    event: str
    is_evidence: bool
    commit: str
    attempt: int
    conclusion: str | None
    url: str
    created_at: datetime
    jobs: list[JobView]
    retries: list[RetryView]
    retry_skip_reason: str | None


class RunViewLoader:
    def __init__(self, session: Session, repository: Repository, now: datetime) -> None:
        self._session, self._repository = session, repository
        self._settings = deserialize_repository_settings(repository.effective_settings)
        self._classifier, self._classification_count = Classifier(session, now), 0

    def load_run_views(self, runs: Sequence[Run]) -> list[RunView]:
        run_ids = [run.id for run in runs]
        jobs_query = select(Job).where(Job.run_id.in_(run_ids)).order_by(Job.attempt, Job.name)
        jobs = self._session.scalars(jobs_query.options(selectinload(Job.occurrences))).all()
        retries = self._session.scalars(select(Retry).where(Retry.run_id.in_(run_ids)).order_by(Retry.attempt)).all()
        return [self._build_run_view(run, jobs, retries) for run in runs]

    def _build_run_view(self, run: Run, all_jobs: Sequence[Job], all_retries: Sequence[Retry]) -> RunView:
        retries = [retry for retry in all_retries if retry.run_id == run.id]
        last_failed_attempt = run.attempt if run.conclusion == "failure" else run.attempt - 1
        was_retried = any(retry.requested_by is None and retry.attempt == last_failed_attempt for retry in retries)
        return RunView(
            id=run.id,
            workflow=run.workflow,
            event=run.event,
            is_evidence=run.trigger != Trigger.OTHER,
            commit=run.commit,
            attempt=run.attempt,
            conclusion=run.conclusion,
            url=run.url,
            created_at=run.created_at,
            jobs=[self._build_job_view(job) for job in all_jobs if job.run_id == run.id],
            retries=[RetryView(retry.attempt, retry.requested_by, retry.state) for retry in retries],
            retry_skip_reason=None if was_retried else run.retry_skip_reason,
        )

    def _build_job_view(self, job: Job) -> JobView:
        failures = [self._build_failure_view(occurrence) for occurrence in job.occurrences]
        failures = sorted(failures, key=_get_failure_sort_key)[:MAX_LISTED_FAILURES_PER_JOB]
        remark, omitted_count = self._find_job_remark(job), len(job.occurrences) - len(failures)
        return JobView(job.id, job.name, job.attempt, job.conclusion, job.url, remark, failures, omitted_count)

    def _find_job_remark(self, job: Job) -> str | None:
        remarks = {
            "The settings ignore it.": self._settings.is_check_ignored(job.name),
            f"Its output could not be read: {job.output_error}.": job.output_error,
            "Its output has not been read yet.": not job.recorded,
            "It failed only because a job that it needs did.": job.is_derived,
            "It passed because the gate waived quarantined failures.": job.gated,
            "More may have gone wrong than its output shows, so it cannot be excused.": job.failed and not job.complete,
        }
        return next((remark for remark, applies in remarks.items() if applies), None)

    def _build_failure_view(self, occurrence: Occurrence) -> FailureView:
        failure = hide_private_output(self._repository, occurrence.failure)
        label, reason = occurrence.verdict, occurrence.reason
        is_on_demand = (
            not (label or occurrence.recovered) and self._classification_count < MAX_ON_DEMAND_CLASSIFICATIONS
        )
        if is_on_demand:
            self._classification_count += 1
            verdict = self._classifier.classify_occurrence(occurrence, None)
            label, reason = verdict.label.value, render_verdict_reason(verdict)
        return FailureView(
            occurrence.failure_group_id,
            failure.test,
            failure.headline,
            occurrence.recovered,
            label,
            reason,
            is_on_demand,
        )


def _get_failure_sort_key(failure: FailureView) -> tuple[bool, int]:
    ranks: dict[str | None, int] = {VerdictLabel.NEW.value: 0, VerdictLabel.UNKNOWN.value: 1, None: 2}
    return failure.recovered, ranks.get(failure.verdict, len(ranks))
