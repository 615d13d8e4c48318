"""Assigns a build to a run: as the next attempt of a run that tested the same revision, or else as a new run."""

from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

from bot.db.models.builds import Build
from bot.db.models.runs import Job, Run
from bot.db.queries.builds import delete_attempt_jobs, delete_run, find_assigned_run, list_attempt_jobs
from bot.domain.ci import BuildInfo, JobInfo, RunInfo
from bot.history.recording import increment_run_count, select_counted_jobs
from bot.services.context import RepositoryContext
from bot.services.ingestion.builds.events import list_commit_builds
from bot.services.ingestion.builds.origins import BuildOrigin, fetch_tested_revision, resolve_build_origin
from bot.services.ingestion.jobs import enqueue_run_updates, store_jobs
from bot.services.ingestion.runs import advance_run, upsert_run


def find_build_run(context: RepositoryContext, build: Build) -> Run | None:
    return find_assigned_run(context.session, build)


def assign_build_to_run(context: RepositoryContext, build: Build, build_info: BuildInfo | None) -> Run:
    """Return the run of `build`, assigning or creating one if necessary."""
    if run := find_build_run(context, build):
        return run
    origin = resolve_build_origin(context, build, build_info)
    if build.provider_path:
        tested_revision = build_info.tested_revision if build_info else None
    else:
        tested_revision = fetch_tested_revision(context, build, origin)
    with context.transaction():
        if not build.run_key:
            _choose_attempt(context, build, tested_revision)
    return find_build_run(context, build) or upsert_run(context, _build_run_info(context, build, origin))


def record_build_jobs(
    context: RepositoryContext, run: Run, build: Build, conclusion: str | None, jobs: list[JobInfo]
) -> None:
    """Store `jobs` and `conclusion` in one transaction, so that `run` never appears finished without its jobs."""
    with context.transaction():
        run.fork = run.fork or not run.branch  # A commit on no known branch may come from a fork.
        advance_run(context, run, build.attempt, None)
        if run.attempt == build.attempt:
            if run.workflow != build.name:  # The job keys contain the workflow name.
                remove_build_jobs(context, build, remove_attempt=False)
            run.workflow, run.url = build.name, get_build_url(context, build)
            run.conclusion = run.conclusion and conclusion
        store_jobs(context, run, jobs + _list_omitted_jobs(run, build, jobs))
        advance_run(context, run, build.attempt, conclusion)


def remove_build_jobs(context: RepositoryContext, build: Build, *, remove_attempt: bool) -> None:
    """Delete the jobs of `build`, so that they can be recorded again. With `remove_attempt`, also unassign it."""
    if run := find_build_run(context, build):
        enqueue_run_updates(context, run)
        tested_jobs = (job for job in list_attempt_jobs(context.session, run.id, build.attempt) if job.tested)
        for job in select_counted_jobs(tested_jobs):
            _revert_job_statistics(context, job)
        delete_attempt_jobs(context.session, run.id, build.attempt)
        if build.attempt == run.attempt:
            run.conclusion = None
        if remove_attempt and build.attempt == run.attempt:
            _remove_last_attempt(context, run)
            build.tested_revision, build.run_key, build.attempt = None, None, 1


def get_build_url(context: RepositoryContext, build: Build) -> str:
    is_http_url = build.url.startswith(("http://", "https://"))
    return build.url if is_http_url else f"{context.repository.url}/commit/{build.commit}"


def _revert_job_statistics(context: RepositoryContext, job: Job) -> None:
    """Decrement the daily run count of `job` and reset `recovered` on the previous attempt's occurrences.

    Recording the replacement job recomputes both.
    """
    if not job.is_stress_run:
        increment_run_count(
            context.session, job.repository_id, job.job_key, job.base_branch, job.finished_at.date(), -1
        )
    for earlier in job.run.jobs:
        if earlier.job_key == job.job_key and earlier.attempt == job.attempt - 1:
            for occurrence in earlier.occurrences:
                occurrence.recovered = occurrence.failure.passed_on_retry


def _remove_last_attempt(context: RepositoryContext, run: Run) -> None:
    if run.attempt == 1:
        delete_run(context.session, run.id)
    else:
        run.attempt -= 1
        run.conclusion = next((job.conclusion for job in run.jobs if job.attempt == run.attempt), None)


def _choose_attempt(context: RepositoryContext, build: Build, tested_revision: str | None) -> None:
    previous = max(_list_sibling_builds(context, build), key=lambda other: other.sort_key, default=None)
    build.tested_revision, build.run_key, build.attempt = tested_revision, uuid4().hex, 1
    if (
        tested_revision
        and previous
        and previous.tested_revision == tested_revision
        and previous.sort_key < build.sort_key
    ):
        build.run_key, build.attempt = previous.run_key, previous.attempt + 1


def _list_sibling_builds(context: RepositoryContext, build: Build) -> list[Build]:
    assigned_builds = (
        other for other in list_commit_builds(context, build.commit) if other.run_key and other is not build
    )
    return [other for other in assigned_builds if _get_pipeline_key(other) == _get_pipeline_key(build)]


def _get_pipeline_key(build: Build) -> tuple[str, ...]:
    """Identify the pipeline of `build`. Its name may depend on whether a status or a check run arrived first."""
    return (build.provider_path.rpartition("/")[0],) if build.provider_path else (build.name, build.source)


def _get_event_name(build: Build) -> str:
    return "build" if build.provider_path or build.source == Build.STATUS else build.source


def _build_run_info(context: RepositoryContext, build: Build, origin: BuildOrigin) -> RunInfo:
    # A build whose event arrives late must not appear to be the latest.
    later_runs = (
        find_build_run(context, other)
        for other in _list_sibling_builds(context, build)
        if other.sort_key > build.sort_key
    )
    created_at = min([build.sort_key[0], *(run.created_at - timedelta(seconds=1) for run in later_runs if run)])
    return RunInfo(
        provider=build.provider,
        external_id=build.run_key or "",
        workflow=build.name,
        event=_get_event_name(build),
        commit=build.commit,
        tested_revision=build.tested_revision or f"{build.commit}+{build.run_key}",
        author="",
        attempt=build.attempt,
        conclusion=None,
        url=get_build_url(context, build),
        created_at=created_at,
        head_repository_id=context.repository.id,
        trigger=origin.trigger,
        branch=origin.branch,
        pull_number=origin.pull_number,
        base_commit=origin.base_commit,
    )


def _list_omitted_jobs(run: Run, build: Build, jobs: list[JobInfo]) -> list[JobInfo]:
    """List, as skipped, the earlier attempts' unsuccessful jobs that `jobs` lacks. A build replaces all jobs."""
    if not jobs:
        return []
    earlier = {job.name for job in run.jobs if job.attempt < build.attempt and job.conclusion != "success"}
    skipped_job = replace(jobs[0], conclusion="skipped", duration_seconds=0)
    names = sorted(earlier - {job.name for job in jobs})
    return [replace(skipped_job, external_id=f"{build.id}-{name}", name=name) for name in names]
