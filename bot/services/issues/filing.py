"""Files an issue exactly once."""

from datetime import timedelta

from bot import clock
from bot.db.models.issues import Issue
from bot.db.queries.issues import is_issue_import_complete, list_fileable_issue_ids
from bot.github import payloads
from bot.github.errors import GitHubClientError
from bot.messages.flake_issue import find_issue_marker, render_issue_block, render_issue_title
from bot.services.context import RepositoryContext
from bot.services.issues.content import load_issue_content
from bot.services.issues.matching import find_matching_issue
from bot.services.issues.outbox import forward_unsent_comments
from bot.services.issues.owners import assign_issue_owners, resolve_issue_owners
from bot.services.issues.state import move_group_to_issue, upsert_issue
from bot.tasks.types import TaskType

MAX_CLOCK_SKEW = timedelta(minutes=10)
MAX_LISTING_LAG = timedelta(seconds=30)  # GitHub may still be creating an issue after the request has timed out.


def file_issue(context: RepositoryContext, issue: Issue) -> None:
    """Create the pending `issue` on GitHub, unless an earlier attempt did or the daily limit is reached."""
    if not is_issue_import_complete(context.session, issue.repository_id):
        context.enqueue_task(TaskType.IMPORT)  # The end of the import enqueues this issue again.
    elif payload := _fetch_created_issue(context, issue):
        upsert_issue(context, payload)
    elif issue.attempted_at and clock.now() < issue.attempted_at + MAX_LISTING_LAG:
        context.enqueue_task(TaskType.ISSUE, issue.id, issue.attempted_at + MAX_LISTING_LAG)
    elif _start_filing_attempt(context, issue):
        upsert_issue(context, _create_issue(context, issue))


def complete_issue_filing(context: RepositoryContext, issue: Issue) -> None:
    """Assign the owners and record the filing. It is a separate step, so that it is repeated after a crash."""
    assign_issue_owners(context, issue)
    with context.transaction(lock=False):
        issue.pinged_at = clock.now()
        first_group = next(iter(issue.failure_groups), None)
        context.record_activity(f"filed #{issue.number}", issue.title, failure_group=first_group)
        for failure_group in issue.failure_groups:
            context.enqueue_task(TaskType.FAILURE_GROUP, failure_group.id)


def enqueue_fileable_issues(context: RepositoryContext) -> None:
    for issue_id in _list_fileable_issue_ids(context):
        context.enqueue_task(TaskType.ISSUE, issue_id)


def _list_fileable_issue_ids(context: RepositoryContext) -> list[int]:
    daily_limit = context.settings.issues.daily_limit
    return list_fileable_issue_ids(context.session, context.repository.id, daily_limit, clock.now())


def _fetch_created_issue(context: RepositoryContext, issue: Issue) -> payloads.Issue | None:
    """Return the issue that an earlier attempt created although its request failed."""
    if not issue.attempted_at:
        return None
    since = issue.attempted_at - MAX_CLOCK_SKEW
    bot_issues = context.github.issues.fetch_issues_by_author(context.runtime.app.login, since=since)
    return next((payload for payload in bot_issues if find_issue_marker(payload.body) == issue.marker), None)


def _start_filing_attempt(context: RepositoryContext, issue: Issue) -> bool:
    """Record the attempt and return True if `issue` may be filed now."""
    with context.transaction():
        _move_groups_to_existing_issues(context, issue)
        if issue.id in _list_fileable_issue_ids(context):
            issue.attempted_at = clock.now()
            return True
        enqueue_fileable_issues(context)
        return False


def _move_groups_to_existing_issues(context: RepositoryContext, pending_issue: Issue) -> None:
    """Move each failure group to a matching issue that was imported or filed while `pending_issue` waited."""
    desired_state = pending_issue.desired_state
    for failure_group in list(pending_issue.failure_groups):
        issue = find_matching_issue(context.session, failure_group)
        if issue and issue.number and issue is not pending_issue:
            issue.desired_state = desired_state or issue.desired_state
            move_group_to_issue(context, failure_group, issue)
            forward_unsent_comments(context, pending_issue, issue)
            context.enqueue_task(TaskType.ISSUE, issue.id)


def _create_issue(context: RepositoryContext, issue: Issue) -> payloads.Issue:
    try:
        resolve_issue_owners(context, issue)
        content = load_issue_content(context, issue)
        title, body = render_issue_title(content), render_issue_block(content)
        return context.github.issues.create_issue(title, body, context.settings.issues.labels)
    except GitHubClientError:
        with context.transaction(lock=False):
            issue.attempted_at = None  # A rejected request created nothing.
        raise
