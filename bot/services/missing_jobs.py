"""Determines which jobs a run has not reported: it may yet do so, or something prevented them."""

from bot.db.models.runs import Job, Run
from bot.db.queries.jobs import count_expected_jobs
from bot.domain.ci import ACTIONS_PROVIDER_NAME, build_job_key
from bot.history.suites import resolve_job_key
from bot.policy.job_names import count_possible_matches, is_expansion_of
from bot.policy.required_checks import has_run_failed_to_start
from bot.services.context import RepositoryContext
from bot.services.workflows import load_run_definition
from config.repository.settings import matches_any_wildcard


def has_failed_to_start(context: RepositoryContext, run: Run) -> bool:
    """Return whether the finished `run`, or a matrix of it, failed without a job that accounts for that."""
    if not run.is_finalized or run.is_awaiting_approval:
        return False
    job_conclusions = [job.conclusion for job in run.latest_jobs]
    return has_run_failed_to_start(run.conclusion, job_conclusions) or has_invalid_matrix(context, run)


def has_invalid_matrix(context: RepositoryContext, run: Run, dependent: Job | None = None) -> bool:
    """Return whether `run` failed without reporting a matrix that it computes, and that `dependent` needs if given."""
    if not run.is_finalized or run.conclusion != "failure":
        return False
    job_names, dependent_name = {job.name for job in run.jobs}, dependent.name if dependent else None
    return load_run_definition(context, run).has_unreported_matrix(job_names, dependent_name)


def may_report_job(context: RepositoryContext, run: Run, name: str) -> bool:
    """Return whether the pending `run` may yet report a job named `name`. Without its workflow file, it may."""
    if run.provider == ACTIONS_PROVIDER_NAME:
        versions = load_run_definition(context, run).versions
        return not versions or not versions[0] or lacks_defined_job(context, run, name)
    return _lacks_expected_job(context, run, name)


def lacks_defined_job(context: RepositoryContext, run: Run, pattern: str) -> bool:
    """Return whether `run` has reported fewer matches of `pattern` than a version of its workflow file can have."""
    reported_count = sum(matches_any_wildcard(job.name, (pattern,)) for job in run.latest_jobs)
    name_lists = load_run_definition(context, run).list_job_names()
    return any(reported_count < count_possible_matches(names, pattern) for names in name_lists)


def stands_for_match(context: RepositoryContext, job: Job, pattern: str) -> bool:
    """Return whether `job` is a matrix or reusable workflow with a match of `pattern`, which no re-run has started."""
    if name_lists := load_run_definition(context, job.run).list_job_names(job.name):
        has_match = any(count_possible_matches(names, pattern) for names in name_lists)
    else:
        has_match = is_expansion_of(pattern, job.name)
    return has_match and not any(
        other.attempt > job.attempt
        and is_expansion_of(other.name, job.name)
        and matches_any_wildcard(other.name, (pattern,))
        for other in job.run.jobs
    )


def _lacks_expected_job(context: RepositoryContext, run: Run, name: str) -> bool:
    """Return whether `run` has reported fewer jobs named `name` than a recent run of its workflow did."""
    job_key = resolve_job_key(context.session, run.repository_id, build_job_key(run.workflow, name))
    reported_count = sum(job.name == name for job in run.latest_jobs)
    return reported_count < count_expected_jobs(context.session, run, job_key, name)
