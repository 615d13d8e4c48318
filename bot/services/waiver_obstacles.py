"""Finds what in a repository's workflow keeps the `flakebot` check from waiving a quarantined failure."""

from collections.abc import Iterable

from bot.db.models.failures import FailureGroup
from bot.db.models.runs import Job
from bot.db.queries.reference_runs import list_latest_occurrences
from bot.messages.replies import WaiverObstacle
from bot.services.context import RepositoryContext
from bot.services.reference_runs import compare_job_with_references
from bot.services.required_checks import is_job_listed
from bot.services.skipped_work import (
    is_skipped_regardless,
    list_needed_jobs,
    list_steps_skipped_by_failure,
)
from bot.services.workflows import sync_run_definition

MAX_INSPECTED_JOBS = 3


def find_waiver_obstacle(context: RepositoryContext, failure_groups: Iterable[FailureGroup]) -> WaiverObstacle | None:
    """Return the first required work that did not run when one of `failure_groups` last occurred."""
    occurrences = (
        occurrence
        for group in failure_groups
        for occurrence in list_latest_occurrences(context.session, group.id)[:MAX_INSPECTED_JOBS]
    )
    obstacles = (_find_job_obstacle(context, occurrence.job) for occurrence in occurrences if occurrence.job.failed)
    return next(filter(None, obstacles), None)


def _find_job_obstacle(context: RepositoryContext, job: Job) -> WaiverObstacle | None:
    definition = sync_run_definition(context, job.run)
    attempt_jobs = [other for other in job.run.jobs if other.attempt == job.attempt]
    listed_jobs = [other for other in attempt_jobs if is_job_listed(context, other)]
    aggregates = [other for other in listed_jobs if other.is_derived or definition.is_aggregate_job(other.name)]
    needed_jobs = [need for aggregate in aggregates for need in list_needed_jobs(context, aggregate, attempt_jobs)]
    required_jobs = [other for other in listed_jobs + needed_jobs if other not in aggregates and not other.is_derived]
    if job in required_jobs and (steps := list_steps_skipped_by_failure(context, job)):
        return WaiverObstacle("step_skipped", steps[0])
    missing_work = compare_job_with_references(context.session, job)
    if job in required_jobs and (not job.complete or (missing_work and missing_work.has_reference)):
        return WaiverObstacle("incomplete", job.name)
    for other in required_jobs:
        if other.conclusion == "cancelled":
            return WaiverObstacle("job_cancelled", other.name)
        if other.conclusion == "skipped" and not is_skipped_regardless(context, other, attempt_jobs):
            return WaiverObstacle("job_skipped", other.name)
        if other.failed and definition.is_needed(job.name, other.name):
            return WaiverObstacle("dependent_failed", other.name)
    return None
