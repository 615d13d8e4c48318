"""Determines the branch or pull request of a build. A branch name from CI counts only if GitHub confirms it."""

from contextlib import suppress
from dataclasses import dataclass

from bot.db.models.builds import Build
from bot.db.models.pull_requests import PullRequest
from bot.db.queries.pull_requests import is_pull_request_head
from bot.domain.ci import MERGE_QUEUE_BRANCH_PATTERN, BuildInfo, Trigger
from bot.github.errors import GitHubNotFoundError
from bot.services.context import RepositoryContext
from bot.services.pull_requests import (
    fetch_pull_request,
    find_pull_request,
    list_open_pull_requests_at,
    sync_pull_request,
)


@dataclass(frozen=True)
class BuildOrigin:
    trigger: Trigger = Trigger.PUSH
    branch: str = ""  # For a pull request, its base. Empty if unknown.
    pull_number: int | None = None
    base_commit: str | None = None


def resolve_build_origin(context: RepositoryContext, build: Build, build_info: BuildInfo | None) -> BuildOrigin:
    """Return the pull request, merge group or branch that `build` tested."""
    if build_info and build_info.pull_number:
        pull_request = find_or_fetch_pull_request(context, build_info.pull_number)
        if pull_request:
            return BuildOrigin(
                Trigger.PULL_REQUEST, pull_request.base_branch, pull_request.number, build_info.base_commit
            )
    branch, default_branch = build_info.branch if build_info else build.branch, context.repository.default_branch
    pull_request = next(iter(list_open_pull_requests_at(context, build.commit)), None)
    is_branch_build = branch and (not pull_request or (build_info and branch == default_branch))
    if is_branch_build and context.github.external_ci.is_commit_on_branch(branch, build.commit):
        if queue_match := MERGE_QUEUE_BRANCH_PATTERN.fullmatch(branch):
            return BuildOrigin(Trigger.MERGE_QUEUE, branch, int(queue_match["number"]), queue_match["base"])
        return BuildOrigin(branch=branch)
    if pull_request := pull_request or _fetch_unknown_pull_request(context, build):
        return BuildOrigin(Trigger.PULL_REQUEST, pull_request.base_branch, pull_request.number)
    is_default_branch_build = not branch and _is_pushed_commit(context, default_branch, build.commit)
    return BuildOrigin(branch=default_branch if is_default_branch_build else "")


def fetch_tested_revision(context: RepositoryContext, build: Build, origin: BuildOrigin) -> str:
    """Identify the tested tree. CI may have merged a pull request with its base, so the base's head is included."""
    if origin.trigger == Trigger.PULL_REQUEST:
        return f"{build.commit}+{context.github.external_ci.fetch_branch_head(origin.branch) or build.id}"
    return build.commit if origin.branch else f"{build.commit}+{build.id}"


def find_or_fetch_pull_request(context: RepositoryContext, number: int) -> PullRequest | None:
    with suppress(GitHubNotFoundError):
        return find_pull_request(context, number) or fetch_pull_request(context, number)
    return None


def _is_pushed_commit(context: RepositoryContext, branch: str, commit: str) -> bool:
    """Return whether `commit` is on `branch` and is not the head of a merged pull request, which is on it too."""
    if is_pull_request_head(context.session, context.repository.id, commit):
        return False
    return context.github.external_ci.is_commit_on_branch(branch, commit)


def _fetch_unknown_pull_request(context: RepositoryContext, build: Build) -> PullRequest | None:
    """Fetch the pull request of `build` if it predates the installation or its webhook has not arrived."""
    payload = context.github.external_ci.fetch_open_pull_request_by_head(build.commit)
    return sync_pull_request(context, payload) if payload else None
