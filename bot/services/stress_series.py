"""Runs the series of a `/stress` command: one re-run after another, with one reply that keeps the count."""

from contextlib import suppress
from datetime import timedelta

from bot import clock
from bot.ci.provider import RerunRefusedError
from bot.db.models.runs import Job, StressSeries
from bot.domain.digests import compute_digest
from bot.github.errors import GitHubClientError
from bot.messages.markdown import Link, render_marker
from bot.messages.stability import StressProgress, render_stress_progress
from bot.policy.stress_series import StopReason, find_stop_reason
from bot.services.comments import upsert_marked_comment
from bot.services.context import RepositoryContext
from bot.services.ingestion.runs import sync_commit_runs
from bot.services.providers import rerun_jobs
from bot.services.pull_requests import is_run_current
from bot.services.rerun_safety import find_never_retried_name
from bot.tasks.types import TaskType

POLL_INTERVAL = timedelta(minutes=10)  # Events normally advance a series, but they can be lost.


def advance_stress_series(context: RepositoryContext, series: StressSeries) -> None:
    """Stop `series` if it is over, or else request its next re-run once the last has ended. Then update its reply."""
    if not series.stop_reason:
        if _is_request_overdue(series):
            sync_commit_runs(context, series.run.commit)
        if _plan_next_attempt(context, series):
            _request_attempt(context, series)
    _write_reply(context, series)
    if not series.stop_reason:
        context.enqueue_task(TaskType.STRESS, series.id, clock.now() + POLL_INTERVAL)


def _is_request_overdue(series: StressSeries) -> bool:
    """Return whether the last re-run was requested long ago, and no event has announced it."""
    is_old = series.requested_at is not None and series.requested_at <= clock.now() - POLL_INTERVAL
    return is_old and series.last_attempt > series.run.attempt


def _plan_next_attempt(context: RepositoryContext, series: StressSeries) -> bool:
    """Store the stop reason or the next attempt of `series`, and return whether that attempt must be requested."""
    with context.transaction():
        run = series.run
        conclusions = [job.conclusion if job else None for job in _list_series_jobs(series)]
        series.stop_reason = find_stop_reason(conclusions, series.run_count, is_current=is_run_current(context, run))
        if series.stop_reason or not run.is_finalized:
            return False
        if series.last_attempt <= run.attempt:
            series.last_attempt, series.requested_at = run.attempt + 1, None
        return series.requested_at is None or _is_request_overdue(series)


def _request_attempt(context: RepositoryContext, series: StressSeries) -> None:
    run, refusal = series.run, None
    job = max((job for job in run.latest_jobs if job.name == series.job_name), key=lambda job: job.attempt)
    if context.settings.dry_run or find_never_retried_name(context, run, [job]):
        refusal = "the settings no longer allow it"
    else:
        try:
            rerun_jobs(context, run, job)
        except RerunRefusedError as error:
            refusal = str(error)
    with context.transaction(lock=False):
        series.requested_at = clock.now()
        if refusal:
            series.stop_reason, series.refusal, series.last_attempt = (
                StopReason.REFUSED,
                refusal,
                series.last_attempt - 1,
            )


def _list_series_jobs(series: StressSeries) -> list[Job | None]:
    """Return the job of each finished attempt of `series`, or None for an attempt that did not run it."""
    run = series.run
    jobs = sorted((job for job in run.jobs if job.name == series.job_name), key=lambda job: job.failed)
    jobs_by_attempt = {job.attempt: job for job in jobs}  # Of jobs that share the name, a failed one is kept.
    last_finished = run.attempt if run.is_finalized else min(run.attempt - 1, run.synced_attempt_count)
    attempts = range(series.first_attempt, last_finished + 1)
    return [jobs_by_attempt.get(attempt) for attempt in attempts[: series.run_count]]


def _write_reply(context: RepositoryContext, series: StressSeries) -> None:
    jobs = [job for job in _list_series_jobs(series) if job]
    progress = StressProgress(
        job=Link(series.job_name, series.run.url),
        commit=series.run.commit,
        run_count=series.run_count,
        pass_count=sum(job.conclusion == "success" for job in jobs),
        failed_runs=tuple(Link(f"attempt {job.attempt}", job.url) for job in jobs if job.failed),
        stop_reason=StopReason(series.stop_reason) if series.stop_reason else None,
        refusal=series.refusal or "",
    )
    marker, text = render_marker(f"reply stress-{series.command_id}-{series.id}"), render_stress_progress(progress)
    if context.settings.dry_run or series.reply_digest == compute_digest(text):
        return
    with suppress(GitHubClientError):  # The pull request is locked.
        reply_id = upsert_marked_comment(context, series.pull_number, marker, series.reply_id, f"{marker}\n{text}")
        with context.transaction(lock=False):
            series.reply_id, series.reply_digest = reply_id, compute_digest(text)
