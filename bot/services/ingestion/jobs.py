"""Stores finished jobs, parses the output of those that may contain failures, and enqueues dependent updates."""

from datetime import timedelta
from functools import cache, partial

from bot import clock
from bot.ci.provider import OutputNotFoundError, OutputPendingError, ProviderUnavailableError
from bot.classification.evidence import HISTORY_WINDOW
from bot.classification.verdict import VerdictLabel
from bot.db.models.failures import FailureGroup
from bot.db.models.runs import Job, OutputSample, Run
from bot.db.queries.failure_groups import count_open_verdicts
from bot.db.queries.jobs import (
    count_output_samples,
    count_unparsed_run_jobs,
    count_unsuccessful_jobs,
    has_quarantined_occurrence,
    list_job_external_ids,
)
from bot.db.queries.stress_series import is_stress_attempt
from bot.db.transactions import is_in_transaction
from bot.domain.ci import ACTIONS_PROVIDER_NAME, JobInfo, Trigger, build_job_key
from bot.domain.failure import ParseResult
from bot.history.recording import add_job, reconcile_job_result, record_job_result
from bot.history.shard_regrouping import store_workflow_suites
from bot.parsing.stress_result import redact_stress_summary
from bot.services.context import RepositoryContext
from bot.services.ingestion.derived import fetch_own_output, has_unsuccessful_need, is_aggregate_failure
from bot.services.new_flakes import may_show_stability_evidence
from bot.services.pull_requests import enqueue_pull_request_updates, list_tested_pull_requests, sync_changed_files
from bot.services.reference_runs import store_work
from bot.services.workflows import sync_run_definition
from bot.tasks.types import TaskType

MAX_OUTPUT_DELAY = timedelta(minutes=1)  # A log may appear a little after its job has ended.
OUTPUT_POLL_INTERVAL = timedelta(seconds=3)
SAMPLE_INTERVAL = timedelta(hours=3)
MAX_SAMPLES_PER_HOUR = 30
MIN_WIDESPREAD_COUNT = 5  # Open pull requests with one failure, from which its reviews are merged over a delay.
WIDESPREAD_REVIEW_DELAY = timedelta(minutes=1)
MAX_EAGER_JOB_COUNT = 5  # The failed jobs of one attempt whose logs are fetched without waiting for its end.


def store_jobs(context: RepositoryContext, run: Run, jobs: list[JobInfo]) -> None:
    """Store those of the finished `jobs` that are new, and enqueue the parsing of their output."""
    if run.trigger == Trigger.OTHER:
        return
    if not run.on_base and not is_in_transaction(context.session):
        for pull_request in list_tested_pull_requests(context, run):
            sync_changed_files(context, pull_request)  # They decide whether a passed job is parsed.
    with context.transaction():
        stored_ids = set(list_job_external_ids(context.session, run.id))
        unparsed_jobs = []
        for job_info in jobs:
            if job_info.external_id in stored_ids:
                continue
            if job_info.attempt > run.attempt:  # The job's event arrived before its run's.
                run.attempt, run.conclusion = job_info.attempt, None
                context.enqueue_task(TaskType.RUN, run.id)
            job = add_job(context.session, run, job_info)
            job.is_stress_run = is_stress_attempt(context.session, run, job.attempt)
            if _should_parse_job(context, job):
                unparsed_jobs.append(job)
            else:
                record_job(context, job, ParseResult())
        _enqueue_output_tasks(context, run, unparsed_jobs)


def process_job_output(context: RepositoryContext, job: Job) -> None:
    """Fetch and parse the output of `job`, and record its failures once."""
    if job.recorded:
        return
    if job.failed:
        _sync_workflow(context, job.run)
        if is_aggregate_failure(context, job) and _record_aggregate_job(context, job):
            return
    output_error, republishing_step_count = None, 0
    try:
        result, republishing_step_count = fetch_own_output(context, job)
    except OutputNotFoundError as error:
        if isinstance(error, OutputPendingError) and job.failed and clock.now() < job.finished_at + MAX_OUTPUT_DELAY:
            context.enqueue_task(TaskType.JOB, job.id, clock.now() + OUTPUT_POLL_INTERVAL)
            return
        result, output_error = ParseResult(), str(error)
    except ProviderUnavailableError as error:
        with context.transaction(lock=False):
            job.output_error = str(error)
            enqueue_run_updates(context, job.run)
        raise
    with context.transaction():
        if not job.recorded:
            job.output_error = output_error
            job.failed_step_count -= republishing_step_count
            reconciled_result = reconcile_job_result(job, result)
            if not output_error:
                store_work(job, result)
                job.stress_summaries = tuple(map(redact_stress_summary, result.stress_summaries))
            record_job(context, job, reconciled_result)
            enqueue_run_updates(context, job.run)


def record_job(context: RepositoryContext, job: Job, result: ParseResult) -> None:
    """Record `result` as the output of `job`, and enqueue what depends on it. The caller holds the lock."""
    _enqueue_group_reviews(context, job, record_job_result(context.session, job, result))
    if job.conclusion != "success" or job.attempt > 1 or context.settings.has_check:
        enqueue_run_updates(context, job.run)


def enqueue_run_updates(context: RepositoryContext, run: Run) -> None:
    """Enqueue the updates of the comments, checks and retries that depend on `run`.

    A retry reads every job, so it is not evaluated again after each job of a large matrix.
    """
    for pull_request in list_tested_pull_requests(context, run):
        enqueue_pull_request_updates(context, pull_request.number, run.commit)
    is_retryable = run.is_finalized and run.conclusion != "success"
    if is_retryable and count_unparsed_run_jobs(context.session, run.id) <= MAX_EAGER_JOB_COUNT:
        context.enqueue_task(TaskType.RETRY, run.id)
    if run.is_finalized and run.on_base and context.runtime.settings.notify_urls:
        context.enqueue_task(TaskType.BASE_STATUS, run.id)


def _sync_workflow(context: RepositoryContext, run: Run) -> None:
    """Fetch the workflow file of `run`, and store which of its jobs are shards."""
    definition = sync_run_definition(context, run)
    if any(definition.versions):
        with context.transaction():
            for failure_group_id in store_workflow_suites(context.session, run, definition.find_suite, clock.now()):
                context.enqueue_task(TaskType.FAILURE_GROUP, failure_group_id)


def _record_aggregate_job(context: RepositoryContext, job: Job) -> bool:
    """Record `job` as derived if a job that it needs did not pass. Return False if it has a failure of its own.

    While that job's event may still arrive, `job` stays unrecorded, and `sync_run_jobs` enqueues it again.
    """
    with context.transaction():
        if not has_unsuccessful_need(context, job):
            return job.run.synced_attempt_count < job.attempt
        if not job.recorded:
            job.is_derived = True
            record_job(context, job, ParseResult())
    return True


def _enqueue_group_reviews(context: RepositoryContext, job: Job, group_ids: set[int]) -> None:
    """Enqueue a review of the failure groups whose history `job` has changed.

    A review updates every pull request with that failure. For one more failure of a change in a group that others
    already show, it is a bulk task. It is delayed if they are many, and skipped if they all blame the base branch.
    """
    groups: dict[int, FailureGroup] = {}
    if job.failed and not job.run.on_base and job.attempt == 1:
        persistent_groups = (occurrence.failure_group for occurrence in job.occurrences if not occurrence.recovered)
        groups = {group.id: group for group in persistent_groups if group}
    now = clock.now()
    counts_by_group_id = count_open_verdicts(context.session, groups, now - HISTORY_WINDOW) if groups else {}
    for group_id in group_ids:
        if not (counts := counts_by_group_id.get(group_id)):
            context.enqueue_task(TaskType.FAILURE_GROUP, group_id)
        elif set(counts) != {VerdictLabel.BROKEN_ON_BASE} or groups[group_id].issue_id:
            due_at = now + WIDESPREAD_REVIEW_DELAY if counts.total() >= MIN_WIDESPREAD_COUNT else None
            context.enqueue_task(TaskType.FAILURE_GROUP, group_id, due_at, is_bulk=True)


def _enqueue_output_tasks(context: RepositoryContext, run: Run, jobs: list[Job]) -> None:
    """Enqueue a task for each of `jobs` that is urgent, and defer the others to the task of `run`.

    That task runs when the attempt ends, and can then fetch all logs with one request, or else at its next poll.
    """
    count_unsuccessful = cache(partial(count_unsuccessful_jobs, context.session, run.id))
    for job in jobs:
        is_early_failure = job.conclusion != "success" and count_unsuccessful(job.attempt) <= MAX_EAGER_JOB_COUNT
        if run.provider != ACTIONS_PROVIDER_NAME or is_early_failure or job.name in context.settings.required_checks:
            context.enqueue_task(TaskType.JOB, job.id)
        elif run.conclusion or job.attempt < run.attempt:
            context.enqueue_task(TaskType.RUN, run.id)


def _should_parse_job(context: RepositoryContext, job: Job) -> bool:
    if context.settings.is_check_ignored(job.name):
        return False
    if job.conclusion == "success":
        return _should_parse_passed_job(context, job)
    if job.conclusion == "cancelled":  # The cause may be a timeout, but is usually a newer commit.
        return job.run.on_base or bool(list_tested_pull_requests(context, job.run))
    return job.failed


def _should_parse_passed_job(context: RepositoryContext, job: Job) -> bool:
    """Return whether to parse a passed `job`. Its log may show an in-job retry, a stress result or a waiver."""
    if _may_hide_quarantined_failure(context, job):
        return True
    return _reserve_output_sample(context, job) if job.base_branch else may_show_stability_evidence(context, job)


def _may_hide_quarantined_failure(context: RepositoryContext, job: Job) -> bool:
    """Return whether a quarantined test has failed in this job or, if the gate is in use, in its workflow."""
    return has_quarantined_occurrence(context.session, job, in_whole_workflow=bool(context.repository.gate_seen_at))


def _reserve_output_sample(context: RepositoryContext, job: Job) -> bool:
    """Record `job` as sampled and return True, unless its job key or the repository has reached its sampling limit."""
    if context.is_rate_limit_low:
        return False
    job_key = build_job_key(job.run.workflow, job.name)  # Each shard is sampled, since each runs other tests.
    now, last_sample = clock.now(), context.session.get(OutputSample, (job.repository_id, job_key))
    if last_sample and now < last_sample.sampled_at + SAMPLE_INTERVAL:
        return False
    if count_output_samples(context.session, job.repository_id, now - timedelta(hours=1)) >= MAX_SAMPLES_PER_HOUR:
        return False
    context.session.merge(OutputSample(repository_id=job.repository_id, job_key=job_key, sampled_at=now))
    return True
