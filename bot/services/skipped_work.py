"""Determines which skipped steps and jobs of a failed run would have checked something."""

from collections.abc import Sequence

from bot.db.models.runs import Job
from bot.db.queries.reference_runs import list_steps_skipped_when_passing
from bot.domain.ci import UNFINISHED_STEP_SUFFIX, UNSUCCESSFUL_CONCLUSIONS
from bot.services.context import RepositoryContext
from bot.services.workflows import load_run_definition
from config.repository.settings import matches_any_wildcard


def list_steps_skipped_by_failure(context: RepositoryContext, job: Job) -> list[str]:
    """List the skipped steps of `job` that prevent a waiver.

    Those that it would have skipped anyway, that only upload results, or that the settings name, do not.
    """
    if not job.skipped_steps:
        return []
    always_skipped = list_steps_skipped_when_passing(context.session, job)
    definition = load_run_definition(context, job.run)

    def is_optional(step: str) -> bool:
        if matches_any_wildcard(step, context.settings.quarantine.optional_steps):
            return definition.is_step_unchanged(job.name, step)
        return definition.is_optional_step(job.name, step)

    def is_skipped_anyway(step: str) -> bool:
        return definition.is_step_skipped_regardless(
            job.name, step, job.failed_step_names or (), is_skipped_when_passing=step in always_skipped
        )

    return [
        step
        for step in job.skipped_steps
        if step.endswith(UNFINISHED_STEP_SUFFIX) or not (is_skipped_anyway(step) or is_optional(step))
    ]


def is_skipped_regardless(context: RepositoryContext, job: Job, run_jobs: Sequence[Job]) -> bool:
    """Return whether the workflow file shows that the skipped `job` was not skipped because of `run_jobs`' failures."""
    failed_names = [other.name for other in run_jobs if other.conclusion in UNSUCCESSFUL_CONCLUSIONS]
    skipped_names = [other.name for other in run_jobs if other.conclusion == "skipped"]
    if not any(other.failed for other in run_jobs) or job.run.conclusion == "cancelled":
        return False
    return load_run_definition(context, job.run).is_skipped_regardless(job.name, failed_names, skipped_names)


def is_aggregate_result(context: RepositoryContext, job: Job) -> bool:
    """Return whether the result of `job` is that of its needs: it failed for them, or is skipped and has no work."""
    if job.conclusion == "skipped" and job.run.conclusion != "success":
        return load_run_definition(context, job.run).is_aggregate_job(job.name)
    return job.is_derived


def list_needed_jobs(context: RepositoryContext, job: Job, run_jobs: Sequence[Job]) -> list[Job]:
    """List those of `run_jobs` that `job` needs, or that the workflow file does not identify."""
    definition = load_run_definition(context, job.run)
    return [other for other in run_jobs if other is not job and definition.may_be_needed(other.name, job.name)]
