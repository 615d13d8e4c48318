"""Stores a job and its failures, and updates the run counts and the earlier occurrences that they affect."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from sqlalchemy import bindparam, update
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from bot.classification.transience import UNREPORTED_ERROR_TYPE
from bot.db.models.failures import Occurrence
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.db.queries.jobs import has_other_tested_shard
from bot.db.statements import build_upsert, insert_row
from bot.domain.ci import JobInfo, build_job_key, is_sharded_key
from bot.domain.failure import Failure, FailureKind, ParseResult
from bot.history.grouping import find_or_create_failure_group
from bot.history.recovery import mark_absent_occurrences, mark_recovered_occurrences
from bot.history.suites import infer_job_key, resolve_job_key
from bot.parsing.merging import attach_log_text
from bot.parsing.redaction import redact_failure
from bot.policy.fixes import has_only_stress_runs

UNREPORTED_ERROR_MESSAGE = "the test passed on a retry inside the job, and its runner did not print the error"
MAX_FAILURES_PER_JOB = 200  # of one job; with more it is never complete

_RUN_COUNT_KEY = (DailyRunCount.repository_id, DailyRunCount.job_key, DailyRunCount.base_branch, DailyRunCount.day)
_INCREMENT_RUN_COUNT = (
    update(DailyRunCount)
    .where(*(column == bindparam(f"of_{column.key}") for column in _RUN_COUNT_KEY))
    .values(run_count=DailyRunCount.run_count + bindparam("increment"))
)


def add_job(session: Session, run: Run, info: JobInfo) -> Job:
    """Create a job of `run` from `info`, and insert it."""
    job = create_job(run, info)
    job.job_key = resolve_job_key(session, run.repository_id, build_job_key(run.workflow, info.name))
    job.run = run
    session.add(job)
    session.flush()
    return job


def create_job(run: Run, info: JobInfo) -> Job:
    """Return a job of `run` that is not in the session yet."""
    return Job(
        repository_id=run.repository_id,
        run_id=run.id,
        job_key=infer_job_key(build_job_key(run.workflow, info.name)),
        base_branch=run.branch if run.on_base else "",
        external_id=info.external_id,
        name=info.name,
        attempt=info.attempt,
        conclusion=info.conclusion,
        url=info.url,
        finished_at=info.finished_at,
        duration_seconds=info.duration_seconds,
        failed_step_count=info.failed_step_count,
        skipped_steps=info.skipped_steps,
        failed_step_names=info.failed_step_names or None,
    )


def reconcile_job_result(job: Job, result: ParseResult) -> ParseResult:
    """Update the conclusion of `job` from its output, and return the part of `result` that applies to it."""
    if job.conclusion == "cancelled" and any(
        failure.kind == FailureKind.TIMEOUT and not failure.test for failure in result.failures
    ):
        job.conclusion = "timed_out"
    job.gated = job.conclusion == "success" and result.gated
    if job.failed or job.gated:
        has_other_error = job.failed_step_count > 1 or job.conclusion == "timed_out"
        return replace(result, complete=result.complete and not has_other_error)
    retried_failures = tuple(failure for failure in result.failures if failure.passed_on_retry)
    return ParseResult(retried_failures, work=result.work, stress_summaries=result.stress_summaries)


def record_job_result(session: Session, job: Job, result: ParseResult) -> set[int]:
    """Store `result` for a stored or new `job`, once. Return the ids of the failure groups whose history changed."""
    job.recorded, job.gated = True, job.gated or result.gated
    job.complete = result.complete and len(result.failures) <= MAX_FAILURES_PER_JOB
    job.failure_count = sum(not failure.passed_on_retry for failure in result.failures)
    has_passed_tests = job.conclusion == "success" and not job.gated and not has_only_stress_runs(result)
    job.tested = has_passed_tests or any(failure.test for failure in result.failures)
    if job.id is None:
        insert_row(session, job)
    occurrences = [
        _insert_occurrence(session, job, _fill_unreported_error(redact_failure(failure)))
        for failure in result.failures[:MAX_FAILURES_PER_JOB]
    ]
    set_committed_value(job, "occurrences", occurrences)
    if (
        job.tested
        and not job.is_stress_run
        and not (is_sharded_key(job.job_key) and has_other_tested_shard(session, job))
    ):
        increment_run_count(session, job.repository_id, job.job_key, job.base_branch, job.finished_at.date(), 1)
    return (
        {occurrence.failure_group_id for occurrence in occurrences if occurrence.failure_group_id}
        | mark_recovered_occurrences(session, job)
        | mark_absent_occurrences(session, job)
    )


def increment_run_count(
    session: Session, repository_id: int, job_key: str, base_branch: str, day: date, run_count: int
) -> None:
    """Add `run_count` to the runs of `job_key` that executed tests on `day`. `base_branch` is empty for changes."""
    key = dict(zip(_RUN_COUNT_KEY, (repository_id, job_key, base_branch, day), strict=True))
    # An upsert is compiled anew each time, so it is used only for the day's first run.
    parameters = {f"of_{column.key}": value for column, value in key.items()} | {"increment": run_count}
    if not session.connection().execute(_INCREMENT_RUN_COUNT, parameters).rowcount:
        upsert = build_upsert(session, DailyRunCount).values({**key, DailyRunCount.run_count: run_count})
        session.execute(
            upsert.on_conflict_do_update(
                index_elements=_RUN_COUNT_KEY, set_={DailyRunCount.run_count: DailyRunCount.run_count + run_count}
            )
        )


def select_counted_jobs(jobs: Iterable[Job]) -> list[Job]:
    """Return those of one attempt's `jobs` that count as a run: each plain job, and one shard of each suite."""
    return list({job.job_key if is_sharded_key(job.job_key) else job.id: job for job in jobs}.values())


def _fill_unreported_error(failure: Failure) -> Failure:
    """Give a test that passed on retry an error of its own, if the runner printed none.

    It then has a signature and is tracked as a flake, but matches no real error and so excuses none.
    """
    if not (failure.passed_on_retry and failure.test) or failure.error_type or failure.message:
        return failure
    return replace(failure, error_type=UNREPORTED_ERROR_TYPE, message=UNREPORTED_ERROR_MESSAGE)


def _insert_occurrence(session: Session, job: Job, failure: Failure) -> Occurrence:
    failure_group = find_or_create_failure_group(session, job.repository_id, failure)
    logged = failure.logged or failure
    if failure_group and failure_group.example.private and not failure_group.example.logged and not logged.private:
        failure_group.example = attach_log_text(failure_group.example, logged)
    occurrence = Occurrence(
        job_id=job.id, failure=failure, occurred_at=job.finished_at, recovered=failure.passed_on_retry
    )
    occurrence.failure_group_id = failure_group.id if failure_group else None
    insert_row(session, occurrence)
    set_committed_value(occurrence, "job", job)
    set_committed_value(occurrence, "failure_group", failure_group)
    return occurrence
