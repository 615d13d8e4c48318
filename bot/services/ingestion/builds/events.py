"""Stores commit statuses and check runs as builds.

Events may be duplicated, late or out of order, and several may describe one build.
"""

from dataclasses import dataclass
from datetime import datetime

from bot import clock
from bot.ci.checks import CHECKS_PROVIDER_NAME
from bot.ci.provider import ExternalProvider
from bot.ci.registry import list_external_providers
from bot.db.models.builds import Build
from bot.db.queries.builds import list_builds
from bot.github.external_ci import CommitStatus, ExternalCheckRun
from bot.services.context import RepositoryContext

CONCLUSIONS_BY_STATE = frozendict(success="success", failure="failure", error="failure")


@dataclass(frozen=True)
class BuildEvent:
    commit: str
    name: str
    source: str
    serial: int
    url: str
    branch: str
    conclusion: str | None
    started_at: datetime
    reported_at: datetime


def convert_status_to_event(commit: str, status: CommitStatus, default_branch: str) -> BuildEvent:
    """Convert `status`. Only a branch whose head is `commit` counts, as others may have merged it after the build."""
    head_branches = [branch.name for branch in status.branches if branch.tip == commit]
    branch = default_branch if default_branch in head_branches else next(iter(head_branches), "")
    conclusion, updated_at = CONCLUSIONS_BY_STATE.get(status.state), status.updated_at
    return BuildEvent(
        commit, status.context, Build.STATUS, status.id, status.target_url, branch, conclusion, updated_at, updated_at
    )


def convert_check_to_event(check: ExternalCheckRun) -> BuildEvent:
    started_at = check.started_at or check.completed_at or clock.now()
    url, reported_at = check.details_url or check.html_url, check.completed_at or started_at
    conclusion = "skipped" if check.conclusion == "neutral" else check.conclusion  # Neither blocks, nor is a pass.
    return BuildEvent(
        check.head_sha, check.name, check.app, check.id, url, check.branch, conclusion, started_at, reported_at
    )


def list_commit_builds(context: RepositoryContext, commit: str) -> list[Build]:
    return sorted(list_builds(context.session, context.repository.id, commit), key=lambda build: build.sort_key)


def record_build_event(context: RepositoryContext, event: BuildEvent) -> bool:
    """Create or update the build of `event`, and return whether it changed. The caller holds the lock."""
    if context.settings.is_check_ignored(event.name):  # It may stay pending forever.
        return False
    builds = list_commit_builds(context, event.commit)
    for provider in list_external_providers(context.runtime.settings):
        if provider.is_pipeline_url(event.url) and not event.conclusion:  # A queued build has no number yet.
            return False
        if path := provider.parse_build_url(event.url):
            build = next(
                (build for build in builds if (build.provider, build.provider_path) == (provider.name, path)), None
            )
            if not build:
                unlinked_builds = [build for build in builds if not build.provider_path]
                return _upsert_build(context, event, unlinked_builds, provider.name, path)
            if _is_event_of_build(provider, event, build):
                return _merge_event(provider, event, build)
    return _upsert_build(context, event, builds, CHECKS_PROVIDER_NAME, None)


def _upsert_build(
    context: RepositoryContext, event: BuildEvent, builds: list[Build], provider_name: str, provider_path: str | None
) -> bool:
    """Apply `event` to the pending one of `builds` that it continues, or else to a new build."""
    related_builds = [build for build in builds if _has_same_source(build, event)]
    build = max(related_builds, key=lambda build: (build.reported_at, build.serial), default=None)
    if build and not provider_path and _is_duplicate_event(event, related_builds, build):
        return False
    if not build or build.conclusion or build.provider_path or not _is_newer_event(event, build):
        build = _create_build(context.repository.id, event)
    build.provider, build.provider_path = provider_name, provider_path
    context.session.add(build)
    return _update_build(build, event)


def _create_build(repository_id: int, event: BuildEvent) -> Build:
    return Build(
        repository_id=repository_id,
        commit=event.commit,
        name=event.name,
        source=event.source,
        serial=event.serial,
        url=event.url,
        branch=event.branch,
        conclusion=event.conclusion,
        started_at=event.started_at,
        reported_at=event.reported_at,
        version=0,
    )


def _is_event_of_build(provider: ExternalProvider, event: BuildEvent, build: Build) -> bool:
    """Return whether `event` reports the result of `build`. Any other context that links to it is a separate result."""
    is_duplicate = event.source != Build.STATUS and provider.is_duplicate_check(event.name)
    return is_duplicate or event.name == build.name or _has_preferred_name(provider, event, build)


def _has_same_source(build: Build, event: BuildEvent) -> bool:
    same_name = (build.source, build.name) == (event.source, event.name)
    return same_name and (not build.is_check or build.serial == event.serial)


def _is_newer_event(event: BuildEvent, build: Build) -> bool:
    if build.is_check:  # Its app sets its times, and may get them wrong.
        return bool(event.conclusion and not build.conclusion) or event.reported_at > build.reported_at
    return (event.reported_at, event.serial) > (build.reported_at, build.serial)


def _is_duplicate_event(event: BuildEvent, related_builds: list[Build], last_build: Build) -> bool:
    if not event.conclusion:
        return not _is_newer_event(event, last_build) or (not last_build.conclusion and event.url == last_build.url)
    if last_build.source == Build.STATUS and (last_build.conclusion, last_build.url) == (event.conclusion, event.url):
        return _is_newer_event(event, last_build) or any(build.serial == event.serial for build in related_builds)
    event_key = (event.serial, event.reported_at, event.conclusion)
    return any((build.serial, build.reported_at, build.conclusion) == event_key for build in related_builds)


def _merge_event(provider: ExternalProvider, event: BuildEvent, build: Build) -> bool:
    """Merge one of several reports of `build`, and return whether it changed. A failure in any report is final."""
    is_renamed = _has_preferred_name(provider, event, build)
    if is_renamed:
        build.source, build.name = event.source, event.name
        build.conclusion = build.conclusion if build.conclusion == "failure" else None
        build.version += 1
    is_decisive = event.conclusion == "failure" or (event.conclusion and event.name == build.name)
    if is_decisive and build.conclusion not in ("failure", "cancelled", event.conclusion):
        return _update_build(build, event)
    return is_renamed


def _has_preferred_name(provider: ExternalProvider, event: BuildEvent, build: Build) -> bool:
    """Return whether `event` should name `build`. The order is: a status, the main check run, a partial check run."""

    def get_rank(report: BuildEvent | Build) -> int:
        return 0 if report.source == Build.STATUS else 2 if provider.is_partial_check(report.name) else 1

    return get_rank(event) < get_rank(build)


def _update_build(build: Build, event: BuildEvent) -> bool:
    build.serial, build.url = event.serial, event.url
    build.conclusion, build.reported_at = event.conclusion, event.reported_at
    build.branch = build.branch or event.branch
    build.version += 1
    return True
