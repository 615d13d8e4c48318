"""The `retry.never` rule, which every re-run that the bot starts by itself must pass."""

from collections.abc import Sequence
from datetime import timedelta

from bot.ci.provider import RerunScope
from bot.db.models.runs import Job, Run
from bot.domain.ci import UNSUCCESSFUL_CONCLUSIONS, Trigger
from bot.services.context import RepositoryContext
from bot.services.workflows import sync_run_definition
from config.repository.settings import matches_any_wildcard


def find_never_retried_name(context: RepositoryContext, run: Run, jobs: Sequence[Job] | None = None) -> str | None:
    """Return the name of the workflow or a job that matches `retry.never` and that re-running `jobs` would start.

    `jobs` defaults to the failed and cancelled jobs of `run`. GitHub re-runs their dependents too.
    Outside a transaction, this fetches the workflow file if it is not stored.
    """
    if not (patterns := context.settings.retry.never):
        return None
    if jobs is None:
        jobs = [job for job in run.latest_jobs if job.conclusion in UNSUCCESSFUL_CONCLUSIONS]
    names = [run.workflow, *(job.name for job in jobs), *_list_dependent_names(context, run, jobs)]
    return next((name for name in names if matches_any_wildcard(name, patterns)), None)


def _list_dependent_names(context: RepositoryContext, run: Run, jobs: Sequence[Job]) -> list[str]:
    run_names = [job.name for job in run.latest_jobs]
    skipped_names = [job.name for job in run.latest_jobs if job.conclusion == "skipped"]
    names = sync_run_definition(context, run).list_rerun_dependents(
        [job.name for job in jobs], run_names, skipped_names
    )
    if names is not None:
        return names
    return [other.name for other in run.latest_jobs if _may_be_dependent(context, other, jobs)]


def _may_be_dependent(context: RepositoryContext, other: Job, jobs: Sequence[Job]) -> bool:
    """Return whether re-running `jobs` may start `other`, if no workflow file tells."""
    if other.conclusion == "skipped":
        return other.run.trigger != Trigger.PULL_REQUEST
    if context.get_provider(other.run).rerun_scope == RerunScope.ALL_JOBS:
        return True
    started_at = other.finished_at - timedelta(seconds=other.duration_seconds)
    return any(started_at > job.finished_at for job in jobs)
