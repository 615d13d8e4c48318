"""Updates the runs and jobs of external CI systems from their commit statuses and check runs."""

from dataclasses import replace
from datetime import timedelta

from bot import clock
from bot.ci.external import convert_build_to_job
from bot.ci.provider import OutputNotFoundError, ProviderUnavailableError
from bot.ci.registry import create_external_provider
from bot.db.models.builds import Build
from bot.domain.ci import BuildInfo
from bot.github.checks import CHECK_RUN_NAME
from bot.github.external_ci import CommitStatus, ExternalCheckRun
from bot.github.payloads import WebhookBody
from bot.services.context import RepositoryContext
from bot.services.ingestion.builds.attempts import (
    assign_build_to_run,
    find_build_run,
    get_build_url,
    record_build_jobs,
    remove_build_jobs,
)
from bot.services.ingestion.builds.events import (
    CONCLUSIONS_BY_STATE,
    BuildEvent,
    convert_check_to_event,
    convert_status_to_event,
    list_commit_builds,
    record_build_event,
)
from bot.services.ingestion.builds.uploads import assign_uploads_to_builds
from bot.services.ingestion.runs import RUN_POLL_INTERVAL
from bot.services.providers import convert_build_to_reference
from bot.tasks.types import TaskType

ACTIONS_APP_SLUG = "github-actions"
MIN_POLL_INTERVAL, MAX_POLL_INTERVAL = timedelta(seconds=2), timedelta(minutes=15)
BUILD_TIMEOUT = timedelta(days=3)


def is_relevant_status(body: WebhookBody) -> bool:
    return body["state"] in ("pending", *CONCLUSIONS_BY_STATE)


def is_relevant_check(body: WebhookBody) -> bool:
    if body["action"] not in ("created", "completed"):
        return False
    return _is_external_check(ExternalCheckRun.model_validate(body["check_run"]))


def handle_status_event(context: RepositoryContext, body: WebhookBody) -> None:
    status = CommitStatus.model_validate(body)
    _handle_build_event(context, convert_status_to_event(body["sha"], status, context.repository.default_branch))


def handle_external_check_event(context: RepositoryContext, body: WebhookBody) -> None:
    _handle_build_event(context, convert_check_to_event(ExternalCheckRun.model_validate(body["check_run"])))


def sync_commit_builds(context: RepositoryContext, commit: str) -> None:
    """Update the runs of all builds of `commit`, in order. Poll GitHub if a completion event may have been lost."""
    if any(age >= RUN_POLL_INTERVAL for age in _list_pending_build_ages(context, commit)):
        _fetch_build_events(context, commit)
    _sync_changed_builds(context, commit)


def sync_external_ci(context: RepositoryContext, commit: str) -> None:
    """Fetch the statuses and check runs of `commit`, and record those that no webhook reported."""
    _fetch_build_events(context, commit)
    builds = list_commit_builds(context, commit)
    if any(build.synced_version < build.version and not build.fetch_error for build in builds):
        _sync_changed_builds(context, commit)


def _is_external_check(check: ExternalCheckRun) -> bool:
    return check.app != ACTIONS_APP_SLUG and check.name != CHECK_RUN_NAME


def _handle_build_event(context: RepositoryContext, event: BuildEvent) -> None:
    with context.final_transaction():
        if record_build_event(context, event):
            context.enqueue_task(TaskType.BUILD, event.commit)


def _fetch_build_events(context: RepositoryContext, commit: str) -> None:
    api = context.github.external_ci
    events = [convert_status_to_event(commit, status, "") for status in api.fetch_statuses(commit)]
    events += [convert_check_to_event(check) for check in api.fetch_check_runs(commit) if _is_external_check(check)]
    with context.transaction():
        for event in events:
            record_build_event(context, event)


def _sync_changed_builds(context: RepositoryContext, commit: str) -> None:
    assign_uploads_to_builds(context, commit)
    for build in list_commit_builds(context, commit):
        if build.synced_version < build.version:
            _sync_build(context, build)
    if ages := _list_pending_build_ages(context, commit):
        # The interval grows with the age, since some statuses stay pending forever.
        context.enqueue_task(TaskType.BUILD, commit, clock.now() + max(min(ages), RUN_POLL_INTERVAL))


def _list_pending_build_ages(context: RepositoryContext, commit: str) -> list[timedelta]:
    ages = (clock.now() - build.reported_at for build in list_commit_builds(context, commit) if not build.conclusion)
    return [age for age in ages if age < BUILD_TIMEOUT]


def _sync_build(context: RepositoryContext, build: Build) -> None:
    version, is_synced = build.version, True
    if build.provider_path:
        is_synced = _sync_build_from_provider(context, build)
    else:
        _record_build_as_one_job(context, build)
    age = clock.now() - build.reported_at
    with context.transaction(lock=False):
        if is_synced or age > BUILD_TIMEOUT:
            build.synced_version = version
        else:
            poll_interval = min(max(age / 2, MIN_POLL_INTERVAL), MAX_POLL_INTERVAL)
            context.enqueue_task(TaskType.BUILD, build.commit, clock.now() + poll_interval)


def _sync_build_from_provider(context: RepositoryContext, build: Build) -> bool:
    """Record `build` from its provider's API. Return False if the provider must be polled again."""
    if (run := find_build_run(context, build)) and run.provider != build.provider:  # Its first status had no URL.
        with context.transaction():
            remove_build_jobs(context, build, remove_attempt=True)
    provider = create_external_provider(build.provider, context.runtime.settings)
    try:
        build_info = provider.fetch_build(convert_build_to_reference(build))
    except (OutputNotFoundError, ProviderUnavailableError) as error:
        _record_build_from_status(context, build, str(error))
        return isinstance(error, OutputNotFoundError)
    _record_build_info(context, build, build_info)
    return bool(build_info.jobs) or not build.conclusion  # A status may arrive just before the build finishes.


def _record_build_from_status(context: RepositoryContext, build: Build, error_message: str) -> None:
    """Record `build` as one job from its commit status, unless its provider's jobs are already stored."""
    run = find_build_run(context, build)
    if build.fetch_error or not run or not any(job.attempt == build.attempt for job in run.jobs):
        with context.transaction(lock=False):
            build.fetch_error = error_message
        _record_build_as_one_job(context, build)


def _record_build_info(context: RepositoryContext, build: Build, build_info: BuildInfo) -> None:
    with context.transaction():
        if build.fetch_error:
            remove_build_jobs(context, build, remove_attempt=not build.tested_revision)
        build.fetch_error, build.started_at = None, build_info.started_at
    run = assign_build_to_run(context, build, build_info)
    jobs = [replace(job, attempt=build.attempt) for job in build_info.jobs]
    record_build_jobs(context, run, build, build.conclusion if jobs else None, jobs)


def _record_build_as_one_job(context: RepositoryContext, build: Build) -> None:
    run = assign_build_to_run(context, build, None)
    job = replace(convert_build_to_job(convert_build_to_reference(build)), url=get_build_url(context, build))
    record_build_jobs(context, run, build, build.conclusion, [job] if build.conclusion else [])
