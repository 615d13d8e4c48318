"""Requests re-runs of failed jobs, and sends them once their run has ended."""

from collections.abc import Iterable

from bot import clock
from bot.ci.provider import RerunRefusedError
from bot.db.models.runs import Job, Retry, Run
from bot.db.queries.retries import UNSENT_STATES, find_current_retry, list_waiting_retries
from bot.domain.ci import UNSUCCESSFUL_CONCLUSIONS
from bot.domain.commands import Reply
from bot.messages.markdown import Link
from bot.messages.replies import render_reply
from bot.messages.retries import describe_retry_skip_reason
from bot.services.automatic_retry import (
    estimate_rerun_seconds,
    find_retry_skip_reason,
    find_settings_skip_reason,
    is_confirmation,
    is_superseded,
)
from bot.services.comments import enqueue_reply
from bot.services.confirmations import report_merged_regressions
from bot.services.context import RepositoryContext
from bot.services.providers import rerun_jobs
from bot.services.pull_requests import find_pull_request, sync_changed_files
from bot.services.reference_runs import fetch_references
from bot.tasks.types import TaskType

type RetryTarget = tuple[Run, Job | None]  # Without a job, all of the run's failed jobs.


def request_retry(
    context: RepositoryContext,
    targets: Iterable[RetryTarget],
    *,
    requested_by: str | None,
    command_id: int | None = None,
    cost_seconds: int = 0,
    is_confirmation: bool = False,
) -> None:
    """Store one request for the current attempt of each target's run. Call this in a locking transaction.

    A second request for an attempt only widens the first, so that an attempt is re-run once.
    """
    requested_at = clock.now()
    for run, job in targets:
        job_name = job.name if job else None
        retry = find_current_retry(context.session, run)
        if retry and retry.state not in UNSENT_STATES:
            retry.job_name = job_name if job_name == retry.job_name else None
            continue
        retry = retry or Retry(run_id=run.id, attempt=run.attempt)
        retry.job_name, retry.requested_by, retry.command_id = job_name, requested_by, command_id
        retry.state, retry.requested_at, retry.cost_seconds = "waiting", requested_at, cost_seconds
        retry.is_confirmation = is_confirmation
        context.session.add(retry)
        context.enqueue_task(TaskType.RETRY, run.id)


def process_retries(context: RepositoryContext, run: Run) -> None:
    """Request an automatic re-run of `run` if the policy advises one, then send or drop its waiting requests."""
    fetch_references(context, run.latest_jobs)
    with context.transaction(lock=False):
        report_merged_regressions(context, run)
    if run.is_finalized and run.conclusion == "failure":
        _request_automatic_retry_if_advised(context, run)
    for retry in list_waiting_retries(context.session, run):
        state = _process_retry(context, retry)
        with context.transaction(lock=False):
            retry.state = state


def _request_automatic_retry_if_advised(context: RepositoryContext, run: Run) -> None:
    if not find_settings_skip_reason(context, run) and (
        pull_request := find_pull_request(context, run.pull_number or 0)
    ):
        sync_changed_files(context, pull_request)  # Verdicts and waivers depend on the changed files.
    skip_reason = find_retry_skip_reason(context, run)
    with context.transaction(lock=not skip_reason):
        # Decide again under the lock, because other runs draw on the same budget.
        skip_reason = skip_reason or find_retry_skip_reason(context, run)
        _store_skip_reason(context, run, describe_retry_skip_reason(skip_reason) if skip_reason else None)
        if skip_reason:
            return
        confirms, cost_seconds = is_confirmation(context, run), estimate_rerun_seconds(context, run)
        request_retry(context, [(run, None)], requested_by=None, cost_seconds=cost_seconds, is_confirmation=confirms)
        reason = "to confirm that a waived failure is a flake" if confirms else "its failed jobs are likely to pass"
        context.record_activity(f"re-ran {run.workflow}", reason, pull_number=run.pull_number)


def _store_skip_reason(context: RepositoryContext, run: Run, sentence: str | None) -> None:
    """Store why `run` is not re-run, and update the comment that quotes it."""
    if sentence and sentence != run.retry_skip_reason and run.pull_number and context.settings.retry.automatic:
        context.enqueue_task(TaskType.PULL_REQUEST, run.pull_number)
    run.retry_skip_reason = sentence


def _process_retry(context: RepositoryContext, retry: Retry) -> str:
    """Send the waiting `retry` if it is due and still useful, and return its new state."""
    run = retry.run
    if retry.attempt < run.attempt:
        return "sent"
    if is_superseded(context, run, is_confirmation=retry.is_confirmation) or context.settings.dry_run:
        return "needless"
    if not run.conclusion:
        return "waiting"
    return _send_retry(context, retry) if run.conclusion in UNSUCCESSFUL_CONCLUSIONS else "needless"


def _send_retry(context: RepositoryContext, retry: Retry) -> str:
    run = retry.run
    jobs = [job for job in run.latest_jobs if job.name == retry.job_name]
    job = jobs[0] if len(jobs) == 1 else None  # An attempt can re-run one job or all failed jobs, but not several.
    try:
        rerun_jobs(context, run, job)
    except RerunRefusedError as error:
        context.record_activity(f"could not re-run {run.workflow}", str(error), pull_number=run.pull_number)
        if retry.requested_by and run.pull_number:
            text = render_reply("cannot_rerun", run=Link(run.workflow, run.url), reason=str(error))
            enqueue_reply(context, Reply(number=run.pull_number, comment_id=retry.command_id, text=text))
        return "refused"
    if run.pull_number:
        context.enqueue_task(TaskType.PULL_REQUEST, run.pull_number)
    return "sent"
