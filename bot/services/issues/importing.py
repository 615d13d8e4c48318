"""Imports a repository's issues page by page: all open ones, then those of the last year, then later changes."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bot import clock
from bot.db.models.issues import IssueImport
from bot.db.queries.issues import count_imported_issues, find_issue_by_number
from bot.github import payloads
from bot.github.errors import GitHubNotFoundError
from bot.services.context import RepositoryContext
from bot.services.issues.filing import enqueue_fileable_issues
from bot.services.issues.sync import is_flake_issue, sync_issue_from_payload
from bot.tasks.types import TaskType

IMPORT_START_TIME = datetime(2000, 1, 1, tzinfo=UTC)
MAX_CLOSED_ISSUE_AGE = timedelta(days=365)
DELAY_PER_ISSUE = timedelta(seconds=8)  # An issue takes a few requests, and live events need most of the rate limit.


def import_issue_page(context: RepositoryContext) -> None:
    """Synchronize the next page of issues, and enqueue the following page."""
    repository_id = context.repository.id
    progress = context.session.get(IssueImport, repository_id)
    progress = progress or IssueImport(repository_id=repository_id, state="open", since=IMPORT_START_TIME, page=1)
    page, has_next_page = _fetch_page(context, progress)
    changed_issues = [payload for payload in page if _needs_sync(context, payload)]
    for payload in changed_issues:
        with suppress(GitHubNotFoundError):  # It was deleted after the listing.
            sync_issue_from_payload(context, payload)
    with context.final_transaction(lock=False):
        context.session.add(progress)
        _advance_cursor(progress, page, has_next_page)
        if has_next_page:
            context.enqueue_task(TaskType.IMPORT, due_at=clock.now() + DELAY_PER_ISSUE * len(changed_issues))
        elif progress.state == "open":
            progress.state, progress.since = "all", clock.now() - MAX_CLOSED_ISSUE_AGE
            context.enqueue_task(TaskType.IMPORT)
        elif not progress.ended_at:
            _complete_import(context, progress)


def _fetch_page(context: RepositoryContext, progress: IssueImport) -> tuple[list[payloads.Issue], bool]:
    try:
        return context.github.issues.fetch_updated_issue_page(progress.state, progress.since, progress.page)
    except GitHubNotFoundError as error:
        if "disabled" not in str(error):
            raise
        return [], False


def _needs_sync(context: RepositoryContext, payload: payloads.Issue) -> bool:
    if payload.pull_request:
        return False
    issue = find_issue_by_number(context.session, context.repository.id, payload.number)
    return issue.changed_at != payload.updated_at if issue else is_flake_issue(context, payload)


def _advance_cursor(progress: IssueImport, page: list[payloads.Issue], has_next_page: bool) -> None:
    """Continue from the last update time, because page numbers shift when an issue changes during the import."""
    last_updated_at = page[-1].updated_at if page else progress.since
    progress.page = progress.page + 1 if has_next_page and last_updated_at <= progress.since else 1
    progress.since = last_updated_at


def _complete_import(context: RepositoryContext, progress: IssueImport) -> None:
    progress.ended_at = clock.now()
    if issue_count := count_imported_issues(context.session, context.repository.id):
        context.record_activity("imported the repository's flaky issues", f"It found {issue_count}.")
    enqueue_fileable_issues(context)
