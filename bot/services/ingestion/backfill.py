"""Imports the runs from before the installation, in steps, newest first."""

import logging
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby

from bot import clock
from bot.ci.actions import build_run_info
from bot.db.models.repositories import Backfill
from bot.db.models.runs import Job, Run
from bot.db.queries.repositories import BACKFILL_PERIOD
from bot.domain.ci import RunInfo, Trigger
from bot.domain.failure import ParseResult
from bot.github.connection import PAGE_SIZE
from bot.github.errors import GitHubClientError, GitHubResourceError
from bot.github.payloads import WorkflowRun
from bot.history.recording import increment_run_count, record_job_result, select_counted_jobs
from bot.services.context import RepositoryContext
from bot.services.ingestion.jobs import process_job_output
from bot.services.ingestion.runs import find_run, is_base_branch_run, sync_run_jobs, upsert_run

logger = logging.getLogger(__name__)

LIVE_MARGIN = timedelta(minutes=10)  # More recent runs may have ended after the installation, with a webhook.
MAX_MARGIN_RUN_AGE = timedelta(hours=6)  # The longest that a job on a hosted runner may take.
MAX_MARGIN_PAGES = 10
MAX_PARSED_RUNS_PER_STEP = 5


def start_backfill(context: RepositoryContext, margin: timedelta = LIVE_MARGIN) -> Backfill:
    backfill = context.session.get(Backfill, context.repository.id)
    if not backfill:
        start = clock.now() - margin
        backfill = Backfill(repository_id=context.repository.id, started_at=start, cursor_at=start)
        with context.transaction(lock=False):
            context.session.add(backfill)
    return backfill


def is_before_installation(context: RepositoryContext, timestamp: datetime) -> bool:
    backfill = context.session.get(Backfill, context.repository.id)
    return backfill is not None and timestamp <= backfill.started_at


def run_backfill_step(context: RepositoryContext, backfill: Backfill, period: timedelta = BACKFILL_PERIOD) -> bool:
    """Import the next batch of runs, and return whether more may remain.

    `context` must not enqueue tasks, so that old pull requests get no comments.
    """
    page = context.github.actions.fetch_runs_between(backfill.started_at - period, backfill.cursor_at)
    runs = _select_step_runs(context, page)
    finished_runs = [
        build_run_info(run) for run in runs if run.status == "completed" and run.updated_at <= backfill.started_at
    ]
    for run_info in finished_runs:
        if _should_parse_run(context, run_info):
            import_run(context, run_info)
    samples = [(import_run(context, first), others) for first, *others in _group_passed_runs(context, finished_runs)]
    with context.transaction(lock=False):
        for sample, similar_runs in samples:
            if sample:
                _count_similar_runs(context, sample, similar_runs)
        if runs:
            backfill.run_count += len(runs)
            backfill.cursor_at = runs[-1].created_at - timedelta(seconds=1)
    return bool(runs)


def fetch_unknown_margin_runs(context: RepositoryContext, backfill: Backfill) -> list[RunInfo]:
    """Fetch the runs that ended in the `LIVE_MARGIN` before the backfill was created, and that are not stored."""
    margin_end = cursor = backfill.started_at + LIVE_MARGIN
    runs: dict[int, WorkflowRun] = {}
    for _ in range(MAX_MARGIN_PAGES):
        page = context.github.actions.fetch_runs_between(margin_end - MAX_MARGIN_RUN_AGE, cursor)
        runs |= {run.id: run for run in page}
        if len(page) < PAGE_SIZE:
            break
        cursor = min(run.created_at for run in page)
    finished_runs = (
        build_run_info(run)
        for run in sorted(runs.values(), key=lambda run: run.created_at)
        if run.status == "completed" and backfill.started_at < run.updated_at <= margin_end
    )
    return [
        run
        for run in finished_runs
        if run.trigger != Trigger.OTHER and not find_run(context, run.provider, run.external_id)
    ]


def _select_step_runs(context: RepositoryContext, page: list[WorkflowRun]) -> list[WorkflowRun]:
    """Select the newest runs of `page` for one step. Runs of one second stay together, since the cursor is a time."""
    newest_first = sorted(page, key=lambda run: run.created_at, reverse=True)
    runs_by_second = [
        list(simultaneous_runs) for _, simultaneous_runs in groupby(newest_first, lambda run: run.created_at)
    ]
    selected_runs: list[WorkflowRun] = []
    for simultaneous_runs in (
        runs_by_second[:-1] if len(page) == PAGE_SIZE and len(runs_by_second) > 1 else runs_by_second
    ):
        if sum(_should_parse_run(context, build_run_info(run)) for run in selected_runs) < MAX_PARSED_RUNS_PER_STEP:
            selected_runs += simultaneous_runs
    return selected_runs


def _should_parse_run(context: RepositoryContext, run_info: RunInfo) -> bool:
    """Return whether the run is a re-run or a base branch failure, the two kinds that can reveal a flake."""
    is_base_failure = run_info.conclusion == "failure" and is_base_branch_run(context, run_info)
    return run_info.trigger != Trigger.OTHER and (run_info.attempt > 1 or is_base_failure)


def import_run(context: RepositoryContext, run_info: RunInfo) -> Run | None:
    """Store a finished run with its jobs and their failures. Return None if GitHub cannot list its jobs."""
    run = upsert_run(context, run_info)
    try:
        context.github.retry_resource_read(partial(sync_run_jobs, context, run))
    except (GitHubClientError, GitHubResourceError) as error:
        logger.warning("skipped run %s, whose jobs cannot be listed: %s", run_info.external_id, error)
        with context.transaction():
            if not run.jobs:  # It would look unfinished.
                context.session.delete(run)
        return None
    for job in [job for job in run.jobs if not job.recorded]:
        _import_job_output(context, job)
    return run


def _import_job_output(context: RepositoryContext, job: Job) -> None:
    """Record the failures of `job`, or record it as unexplained if GitHub cannot provide its output."""
    try:
        context.github.retry_resource_read(partial(process_job_output, context, job))
    except (GitHubClientError, GitHubResourceError) as error:
        logger.warning("skipped the output of job %s: %s", job.external_id, error)
        with context.transaction():
            if not job.recorded:
                job.output_error = "GitHub could not provide it"
                record_job_result(context.session, job, ParseResult())


def _group_passed_runs(context: RepositoryContext, runs: list[RunInfo]) -> list[list[RunInfo]]:
    """Group the runs that passed at the first attempt by workflow, event and base branch."""
    groups = defaultdict(list)
    for run in runs:
        if (run.attempt, run.conclusion) == (1, "success") and run.trigger != Trigger.OTHER:
            groups[run.workflow, run.event, run.branch if is_base_branch_run(context, run) else ""].append(run)
    return list(groups.values())


def _count_similar_runs(context: RepositoryContext, sample: Run, runs: list[RunInfo]) -> None:
    """Count the jobs of `sample` once for each of `runs`, since listing their own jobs would cost a request each."""
    run_counts = Counter(run.created_at.date() for run in runs if not find_run(context, run.provider, run.external_id))
    passed_jobs = (job for job in sample.jobs if job.conclusion == "success")
    for job in select_counted_jobs(passed_jobs):
        for day, run_count in run_counts.items():
            increment_run_count(context.session, job.repository_id, job.job_key, job.base_branch, day, run_count)
