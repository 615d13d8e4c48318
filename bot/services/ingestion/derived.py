"""Recognizes the failed jobs and steps that only repeat another failure."""

from bot.db.models.runs import Job
from bot.domain.ci import UNSUCCESSFUL_CONCLUSIONS
from bot.domain.failure import ParseResult
from bot.services.context import RepositoryContext
from bot.services.providers import fetch_job_output
from bot.services.workflows import load_run_definition


def is_aggregate_failure(context: RepositoryContext, job: Job) -> bool:
    """Return whether `job` failed only in steps that check the results of the jobs that it needs."""
    definition = load_run_definition(context, job.run)
    return job.conclusion == "failure" and definition.is_aggregate_failure(job.name, job.failed_step_names or ())


def has_unsuccessful_need(context: RepositoryContext, job: Job) -> bool:
    """Return whether a stored job that `job` needs had failed or been cancelled by the attempt of `job`.

    One in `ignore-checks` does not count, since the comment would then mention neither of them.
    """
    definition = load_run_definition(context, job.run)
    jobs = sorted((other for other in job.run.jobs if other.attempt <= job.attempt), key=lambda other: other.attempt)
    return any(
        other.conclusion in UNSUCCESSFUL_CONCLUSIONS
        and not context.settings.is_check_ignored(other.name)
        and definition.is_needed(other.name, job.name)
        for other in {other.name: other for other in jobs}.values()
    )


def fetch_own_output(context: RepositoryContext, job: Job) -> tuple[ParseResult, int]:
    """Parse the output of `job` without the steps that republish its test failures. Also return their count."""
    definition = load_run_definition(context, job.run)
    if steps := definition.list_republishing_steps(job.name, job.failed_step_names or ()):
        titles = definition.list_title_patterns(job.name, steps)
        result = fetch_job_output(context, job, titles)
        if any(failure.test and not failure.passed_on_retry for failure in result.failures):
            return result, len(steps)
        if not titles:
            return result, 0
    return fetch_job_output(context, job), 0
