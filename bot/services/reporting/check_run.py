"""Publishes the `flakebot` check run."""

from bot.db.models.pull_requests import PublishedCheck
from bot.domain.digests import compute_digest
from bot.github.checks import CheckRunContent
from bot.messages.check_run import render_check_output
from bot.services.commit_status import CommitState, load_commit_state
from bot.services.context import RepositoryContext
from bot.services.ingestion.builds.sync import sync_external_ci
from bot.services.ingestion.runs import sync_commit_runs
from bot.services.new_flakes import NEW_FLAKES_CHECK_NAME, list_new_flake_results
from bot.services.pull_requests import list_open_pull_requests_at, list_tested_pull_requests, sync_changed_files
from bot.services.reference_runs import fetch_references
from bot.services.required_checks import find_run_creation_deadline, list_requirements, sync_required_definitions
from bot.services.waivers import WaiverEvaluator
from bot.tasks.types import TaskType


def publish_check_run(context: RepositoryContext, commit: str) -> None:
    """Create or update the check run on `commit`, if its content differs from what was last published."""
    state = load_commit_state(context, commit)
    if not context.settings.has_check or context.settings.dry_run or not _needs_check(context, state):
        return
    if deadline := find_run_creation_deadline(context, state):
        context.enqueue_task(TaskType.CHECK, commit, due_at=deadline)
    content = _fetch_content(context, state)
    check = context.session.get(PublishedCheck, (context.repository.id, commit))
    if _is_published(check, content):
        return
    if content.conclusion == "success" or not (content.conclusion or state.unfinished_runs):
        # Before passing the check, or leaving it pending with nothing running, make sure that no event was missed.
        sync_commit_runs(context, commit)
        sync_external_ci(context, commit)
        context.session.expire_all()
        content = _fetch_content(context, load_commit_state(context, commit))
    if not _is_published(check, content):
        _write_check_run(context, check or PublishedCheck(repository_id=context.repository.id, commit=commit), content)
    if content.conclusion == "success":  # A quarantine that started after the run ended needs its confirmation too.
        for run in {job.run for job in state.failed_jobs}:
            context.enqueue_task(TaskType.RETRY, run.id)


def _needs_check(context: RepositoryContext, state: CommitState) -> bool:
    return state.is_in_merge_queue or bool(list_open_pull_requests_at(context, state.commit))


def _is_published(check: PublishedCheck | None, content: CheckRunContent) -> bool:
    return check is not None and check.digest == compute_digest(repr(content))


def _fetch_content(context: RepositoryContext, state: CommitState) -> CheckRunContent:
    for run in {job.run for job in state.jobs if job.failure_count}:
        for pull_request in list_tested_pull_requests(context, run):
            sync_changed_files(context, pull_request)  # A waiver depends on the changed files.
    if context.settings.block_new_flakes:
        for pull_request in list_open_pull_requests_at(context, state.commit):
            sync_changed_files(context, pull_request)
    fetch_references(context, state.jobs)
    sync_required_definitions(context, state)
    return build_check_content(context, state)


def build_check_content(context: RepositoryContext, state: CommitState) -> CheckRunContent:
    """Build the check's conclusion and text from stored data, without a request."""
    results = list_requirements(context, state, WaiverEvaluator(context.session))
    is_running = bool(state.unfinished_runs) or not state.runs or bool(find_run_creation_deadline(context, state))
    patterns = context.settings.check_patterns
    if context.settings.block_new_flakes:
        results += list_new_flake_results(context, state, is_waiting=is_running and not patterns)
    return CheckRunContent(*render_check_output(results, patterns or (NEW_FLAKES_CHECK_NAME,), is_running=is_running))


def _write_check_run(context: RepositoryContext, check: PublishedCheck, content: CheckRunContent) -> None:
    """Send `content` to GitHub. The digest is cleared first, because a request that fails may have taken effect."""
    checks_api = context.github.checks
    check_run_id, is_completed = check.external_id, bool(check.completed)
    if not check_run_id and (existing := checks_api.fetch_latest_check_run(check.commit, context.runtime.app.id)):
        check_run_id, is_completed = existing
    if is_completed and not content.conclusion:  # A completed check run cannot become pending; a new one replaces it.
        check_run_id = None
    with context.transaction(lock=False):
        check.external_id, check.completed, check.digest = check_run_id, is_completed, None
        context.session.add(check)
    if check_run_id:
        checks_api.update_check_run(check_run_id, content)
    else:
        check_run_id = checks_api.create_check_run(check.commit, content)
    with context.final_transaction(lock=False):
        check.external_id, check.completed = check_run_id, bool(content.conclusion)
        check.conclusion, check.digest = content.conclusion, compute_digest(repr(content))
