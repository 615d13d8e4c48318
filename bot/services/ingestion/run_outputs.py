"""Fetches the output of a run's deferred jobs: from the attempt's log archive if that saves requests, else by job."""

import logging
from contextlib import ExitStack
from datetime import timedelta

from bot.db.models.runs import Job, Run
from bot.db.transactions import roll_back_transaction
from bot.domain.failure import ParseResult
from bot.github.errors import GitHubClientError, GitHubRateLimitError, GitHubUnavailableError
from bot.github.log_archive import LogArchiveError
from bot.services.context import RepositoryContext
from bot.services.ingestion.jobs import MAX_EAGER_JOB_COUNT, process_job_output, record_job
from bot.tasks.inspection import list_pending_row_ids
from bot.tasks.queue import LeaseLostError
from bot.tasks.types import TaskType

logger = logging.getLogger(__name__)

MAX_FAIL_FAST_DELAY = timedelta(minutes=2)
MIN_ARCHIVE_JOB_COUNT = 2
MIN_ARCHIVE_JOB_FRACTION = 0.1  # The archive also holds the logs that are not needed, which take time to download.


def process_run_outputs(context: RepositoryContext, run: Run) -> None:
    """Record the unrecorded jobs of the Actions run `run`, or enqueue a task for each one that no archive provides."""
    for attempt in sorted({job.attempt for job in run.jobs if not job.recorded}):
        if (attempt < run.attempt or run.is_finalized) and _should_use_archive(context, run, attempt):
            with context.coalesce_tasks():
                _process_log_archive(context, run, attempt)
    _record_fail_fast_cancellations(context, run)
    remaining_jobs = [job for job in run.jobs if not job.recorded]
    for job in remaining_jobs:
        context.enqueue_task(TaskType.JOB, job.id, is_bulk=len(remaining_jobs) > MAX_EAGER_JOB_COUNT)


def _record_fail_fast_cancellations(context: RepositoryContext, run: Run) -> None:
    """Record a large matrix's jobs that were cancelled just after a failure, without their annotations.

    Those cost two requests per job. A timeout at that very moment stays a cancellation, which is never excused.
    """
    if len(_list_fail_fast_cancellations(run)) > MAX_EAGER_JOB_COUNT:
        with context.transaction():
            for job in _list_fail_fast_cancellations(run):
                record_job(context, job, ParseResult())


def _list_fail_fast_cancellations(run: Run) -> list[Job]:
    failure_times = {job.finished_at for job in run.jobs if job.conclusion == "failure"}
    return [
        job
        for job in run.jobs
        if job.conclusion == "cancelled"
        and not job.recorded
        and any(failed_at <= job.finished_at <= failed_at + MAX_FAIL_FAST_DELAY for failed_at in failure_times)
    ]


def _should_use_archive(context: RepositoryContext, run: Run, attempt: int) -> bool:
    """Return whether enough jobs of `attempt` need their log, and have no task that fetches it already."""
    jobs = [job for job in run.jobs if job.attempt == attempt]
    job_ids = {job.id for job in jobs if _needs_log(job)}
    if len(job_ids) < MIN_ARCHIVE_JOB_COUNT:
        return False
    job_ids -= list_pending_row_ids(context.session, TaskType.JOB, context.repository.id, job_ids)
    return len(job_ids) >= max(MIN_ARCHIVE_JOB_COUNT, MIN_ARCHIVE_JOB_FRACTION * len(jobs))


def _needs_log(job: Job) -> bool:
    return not job.recorded and job.conclusion != "cancelled"


def _process_log_archive(context: RepositoryContext, run: Run, attempt: int) -> None:
    """Record the jobs of `attempt` whose log is in its archive, failed jobs first.

    Only their ids are kept in the loop, because each transaction expires every loaded row.
    """
    names_by_id = {int(job.external_id): job.name for job in run.jobs if job.attempt == attempt}
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(
                context.github.actions.use_log_archive(int(run.external_id), attempt, names_by_id)
            )
        except (GitHubClientError, GitHubUnavailableError, LogArchiveError) as error:
            logger.info("run %s has no usable log archive: %s", run.external_id, error)
            return
        job_ids = [
            job.id
            for job in sorted(run.jobs, key=lambda job: not job.failed)
            if _needs_log(job) and int(job.external_id) in archive
        ]
        for job_id in job_ids:
            try:
                process_job_output(context, context.session.get_one(Job, job_id))
            except GitHubRateLimitError, LeaseLostError:
                raise
            except Exception as error:  # The job's own task retries it and reports the error, while the others go on.
                roll_back_transaction(context.session)
                logger.info("could not record job %s from the log archive: %r", job_id, error)
