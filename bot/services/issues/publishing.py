"""Reconciles an issue on GitHub with its stored state."""

from datetime import timedelta

from bot import clock
from bot.db.models.issues import Issue
from bot.db.queries.fixes import list_issues_with_pending_fix
from bot.db.queries.issues import list_issues_with_pending_writes, list_maintained_issues, list_unsent_comments
from bot.github.errors import GitHubClientError
from bot.services.context import RepositoryContext
from bot.services.issues.content import find_edit_cooldown_end, should_write_issue_content, write_issue_content
from bot.services.issues.filing import complete_issue_filing, enqueue_fileable_issues, file_issue
from bot.services.issues.fixes import reconcile_pending_fix, record_failed_fix
from bot.services.issues.lifecycle import (
    build_empty_issue_reason,
    build_requested_reopening_reason,
    find_closing_reason,
    find_reopening_reason,
)
from bot.services.issues.outbox import change_issue_state, send_outbox_comments
from bot.services.issues.pass_streaks import find_current_streak
from bot.services.issues.reminders import is_reminder_due, remind_issue_owners
from bot.services.issues.sync import fetch_repository_issue, sync_issue_from_payload
from bot.tasks.types import TaskType

CLIENT_ERROR_COOLDOWN = timedelta(hours=6)  # after a 4xx response, for example because issues are disabled
RECONCILE_INTERVAL = timedelta(days=1)  # updates the statistics and detects a deleted file


def publish_issue(context: RepositoryContext, issue: Issue) -> None:
    """File, edit, close or reopen `issue` and send its comments, as its stored state requires."""
    is_cooling_down = issue.refused_at and issue.refused_at > clock.now() - CLIENT_ERROR_COOLDOWN
    if context.settings.dry_run or not context.settings.issues.enabled or issue.state == "gone" or is_cooling_down:
        return
    try:
        _file_and_reconcile_issue(context, issue)
    except GitHubClientError as error:
        with context.final_transaction(lock=False):
            if not issue.refused_at:
                action = f"could not write #{issue.number}" if issue.number else "could not file an issue"
                context.record_activity(action, str(error))
            issue.refused_at = clock.now()
    else:
        with context.final_transaction(lock=False):
            issue.refused_at = None


def enqueue_due_issue_updates(context: RepositoryContext) -> None:
    """Enqueue the issue tasks that become due with time alone."""
    context.enqueue_task(TaskType.IMPORT)  # It resumes at its cursor, which compensates for lost deliveries.
    enqueue_fileable_issues(context)
    session, repository_id = context.session, context.repository.id
    issues = (*list_maintained_issues(session, repository_id), *list_issues_with_pending_fix(session, repository_id))
    due_issues = [issue for issue in issues if _is_update_due(context, issue)]
    for issue in (*due_issues, *list_issues_with_pending_writes(session, repository_id)):
        context.enqueue_task(TaskType.ISSUE, issue.id)


def _file_and_reconcile_issue(context: RepositoryContext, issue: Issue) -> None:
    if not issue.number:
        file_issue(context, issue)
    if not issue.number:
        return
    if not issue.pinged_at:
        complete_issue_filing(context, issue)
    cooldown_end = find_edit_cooldown_end(issue)
    can_wait = issue.state == "open" and not issue.desired_state
    if cooldown_end and can_wait and not list_unsent_comments(context.session, issue):
        context.enqueue_task(TaskType.ISSUE, issue.id, cooldown_end)
    elif _refresh_issue(context, issue, issue.number):
        _reconcile_issue(context, issue, issue.number)


def _refresh_issue(context: RepositoryContext, issue: Issue, number: int) -> bool:
    """Synchronize `issue`, which a missed delivery may have left stale, and return whether it still exists."""
    payload = fetch_repository_issue(context, number)
    if payload and (payload.updated_at, payload.state) != (issue.changed_at, issue.state):
        sync_issue_from_payload(context, payload)
    with context.transaction(lock=False):
        issue.reconciled_at = clock.now()
    return payload is not None


def _reconcile_issue(context: RepositoryContext, issue: Issue, number: int) -> None:
    desired_state = issue.desired_state
    if issue.state == "closed" and desired_state == "open":
        change_issue_state(context, issue, number, "reopened", build_requested_reopening_reason(issue))
    elif issue.state == "closed" and not issue.is_muted and (reason := find_reopening_reason(context, issue)):
        record_failed_fix(context, issue, number, reason)
    elif issue.state == "closed" and issue.is_fix_pending:
        reconcile_pending_fix(context, issue, number)
    elif issue.state == "open" and desired_state == "closed":
        change_issue_state(context, issue, number, "not_planned", build_empty_issue_reason(issue))
    if issue.state == "open" and should_write_issue_content(context, issue):
        _reconcile_open_issue(context, issue, number)
    send_outbox_comments(context, issue, number)
    with context.final_transaction():
        if issue.desired_state == desired_state:  # Another command may have changed it meanwhile.
            issue.desired_state = None


def _reconcile_open_issue(context: RepositoryContext, issue: Issue, number: int) -> None:
    if issue.desired_state:
        with context.transaction(lock=False):
            issue.reopened_at = clock.now()  # A writer says that it is still flaky, so earlier passes do not count.
    reason = None if issue.is_muted else find_closing_reason(context, issue)
    if issue.is_bot_authored or not issue.is_muted:
        write_issue_content(context, issue, number, reason.text if reason else "")
    if reason and issue.is_bot_authored:
        change_issue_state(context, issue, number, "completed", reason)
    elif is_reminder_due(context, issue):
        remind_issue_owners(context, issue)


def _is_update_due(context: RepositoryContext, issue: Issue) -> bool:
    if not issue.reconciled_at or issue.reconciled_at <= clock.now() - RECONCILE_INTERVAL:
        return True
    if issue.state == "open" and is_reminder_due(context, issue):
        return True
    can_conclude = issue.is_fix_pending or (issue.is_bot_authored and not issue.is_muted)
    streak = find_current_streak(context, issue) if can_conclude else None
    return streak is not None and streak.is_conclusive
