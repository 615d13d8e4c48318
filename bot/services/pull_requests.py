"""Updates stored pull requests, and links runs to them."""

from bot import clock
from bot.classification.evidence import HISTORY_WINDOW
from bot.db.models.failures import FailureGroup
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Run
from bot.db.queries.failure_groups import list_recovered_group_ids
from bot.db.queries.pull_requests import (
    find_pull_request_by_branch,
    find_pull_request_by_number,
    list_affected_pull_requests,
    list_open_pull_requests_by_head,
    list_unlinked_runs,
)
from bot.db.queries.runs import is_base_run_superseded
from bot.db.queries.stress_series import find_active_series
from bot.domain.ci import RunInfo, Trigger
from bot.github import payloads
from bot.github.errors import GitHubResourceError
from bot.services.context import RepositoryContext
from bot.tasks.types import TaskType
from config.repository.settings import SETTINGS_PATH


def find_pull_request(context: RepositoryContext, number: int) -> PullRequest | None:
    return find_pull_request_by_number(context.session, context.repository.id, number)


def fetch_pull_request(context: RepositoryContext, number: int) -> PullRequest:
    return sync_pull_request(context, context.github.pull_requests.fetch_pull_request(number), is_current=True)


def sync_pull_request(
    context: RepositoryContext, payload: payloads.PullRequest, *, is_current: bool = False
) -> PullRequest:
    """Store `payload` unless it is older than the stored state. `is_current` means that it was just fetched."""
    with context.transaction():
        pull_request = find_pull_request(context, payload.number) or PullRequest(
            repository_id=context.repository.id, number=payload.number
        )
        if is_current or pull_request.id is None or payload.updated_at > pull_request.updated_at:
            _update_pull_request(context, pull_request, payload)
            return pull_request
        # The order of two events within one second is unknown.
        is_ambiguous = payload.updated_at == pull_request.updated_at and _has_changed(context, pull_request, payload)
    return fetch_pull_request(context, payload.number) if is_ambiguous else pull_request


def resolve_run_pull_request(context: RepositoryContext, run_info: RunInfo) -> PullRequest | None:
    """Find the pull request of a run by its head branch, since a run from a fork names no pull request."""
    if run_info.pull_number:
        return find_pull_request(context, run_info.pull_number) or fetch_pull_request(context, run_info.pull_number)
    pull_request = _find_by_head_branch(context, run_info)
    if run_info.trigger != Trigger.PULL_REQUEST:
        return pull_request if pull_request and pull_request.open else None
    if pull_request and (pull_request.open or pull_request.head_commit == run_info.commit):
        return pull_request
    for payload in context.github.pull_requests.fetch_by_head_branch(run_info.head_owner, run_info.branch):
        sync_pull_request(context, payload, is_current=True)
    return _find_by_head_branch(context, run_info)


def link_run_to_pull_request(pull_request: PullRequest, run: Run) -> None:
    run.pull_number, run.author, run.branch = pull_request.number, pull_request.author, pull_request.base_branch
    run.fork = pull_request.head_repository_id != run.repository_id
    if not run.base_commit and run.commit == pull_request.head_commit:
        run.base_commit = pull_request.base_commit


def list_open_pull_requests_at(context: RepositoryContext, commit: str) -> list[PullRequest]:
    """List the open pull requests whose head is `commit`."""
    return list_open_pull_requests_by_head(context.session, context.repository.id, commit)


def list_tested_pull_requests(context: RepositoryContext, run: Run) -> list[PullRequest]:
    """List the pull requests whose head or merge group `run` tested."""
    if (
        run.trigger == Trigger.MERGE_QUEUE
        and run.pull_number
        and (queued := find_pull_request(context, run.pull_number))
    ):
        return [queued]
    return list_open_pull_requests_at(context, run.commit)


def is_run_current(context: RepositoryContext, run: Run) -> bool:
    """Return whether no later commit has superseded the commit of `run`."""
    if not run.on_base:
        return bool(list_open_pull_requests_at(context, run.commit))
    return not is_base_run_superseded(context.session, run)


def sync_changed_files(context: RepositoryContext, pull_request: PullRequest) -> PullRequest:
    """Fetch the changed files and proposed settings of `pull_request`, once for each head and base branch."""
    commit = pull_request.head_commit
    if pull_request.inspected_commit != commit:
        files = _fetch_changed_files(context, pull_request.number)
        settings = context.github.contents.fetch_file(SETTINGS_PATH, commit) if SETTINGS_PATH in (files or ()) else None
        with context.transaction(lock=False):
            pull_request.inspected_commit = commit
            pull_request.changed_files, pull_request.proposed_settings = files, settings
    return pull_request


def enqueue_pull_request_updates(
    context: RepositoryContext, number: int, commit: str, *, is_bulk: bool = False
) -> None:
    context.enqueue_task(TaskType.PULL_REQUEST, number, is_bulk=is_bulk)
    if context.settings.has_check:
        context.enqueue_task(TaskType.CHECK, commit, is_bulk=is_bulk)
    if not is_bulk and (series := find_active_series(context.session, context.repository.id, number)):
        context.enqueue_task(TaskType.STRESS, series.id)


def enqueue_affected_pull_request_updates(context: RepositoryContext, failure_group: FailureGroup) -> None:
    """Enqueue updates of the open pull requests in whose head or merge group `failure_group` occurred."""
    for number, commit in list_affected_pull_requests(context.session, failure_group.id, clock.now() - HISTORY_WINDOW):
        enqueue_pull_request_updates(context, number, commit, is_bulk=True)


def _fetch_changed_files(context: RepositoryContext, number: int) -> list[str] | None:
    """Fetch the changed paths, or None if they are unknown. A huge diff can cause a server error every time."""
    try:
        return context.github.retry_resource_read(lambda: context.github.pull_requests.fetch_changed_files(number))
    except GitHubResourceError:
        return None


def _find_by_head_branch(context: RepositoryContext, run_info: RunInfo) -> PullRequest | None:
    return find_pull_request_by_branch(context.session, context.repository.id, run_info)


def _has_changed(context: RepositoryContext, pull_request: PullRequest, payload: payloads.PullRequest) -> bool:
    return (
        pull_request.head_commit != payload.head_commit
        or pull_request.base_branch != payload.base_branch
        or pull_request.open != (payload.state == "open")
        or pull_request.fixed_issue_numbers != payload.list_closing_references(context.repository.full_name)
    )


def _update_pull_request(context: RepositoryContext, pull_request: PullRequest, payload: payloads.PullRequest) -> None:
    if pull_request.id and pull_request.head_commit != payload.head_commit:
        pull_request.pushed_at = payload.updated_at
    if pull_request.base_branch != payload.base_branch:  # The diff is relative to the base.
        pull_request.inspected_commit = None
    if payload.merged_at and not pull_request.merged_at and payload.head_repository_id != context.repository.id:
        # The merge makes the fork's re-runs count as evidence.
        for failure_group_id in list_recovered_group_ids(context.session, context.repository.id, payload.number):
            context.enqueue_task(TaskType.FAILURE_GROUP, failure_group_id)
    pull_request.fixed_issue_numbers = payload.list_closing_references(context.repository.full_name)
    pull_request.author, pull_request.open = payload.user.login, payload.state == "open"
    pull_request.head_commit, pull_request.head_branch = payload.head_commit, payload.head_branch
    pull_request.head_repository_id = payload.head_repository_id
    pull_request.base_commit, pull_request.base_branch = payload.base_commit, payload.base_branch
    pull_request.updated_at, pull_request.merged_at = payload.updated_at, payload.merged_at
    context.session.add(pull_request)
    # CI that runs on pushes may have started before the pull request was opened.
    for run in list_unlinked_runs(context.session, pull_request):
        if run.pull_number in (None, pull_request.number) and run.trigger != Trigger.OTHER:
            link_run_to_pull_request(pull_request, run)
    enqueue_pull_request_updates(context, pull_request.number, pull_request.head_commit)
