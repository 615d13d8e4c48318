"""Tracks a fix after its issue was closed, until passes confirm it or the flake recurs."""

from bot import clock
from bot.db.models.issues import Issue
from bot.db.queries.fixes import find_fix_pull_number
from bot.db.queries.issues import insert_outbox_comment
from bot.messages.issue_notices import render_issue_notice
from bot.policy.fixes import MAX_CONFIRMATION_DURATION, MIN_PASS_STREAK_DURATION, compute_required_pass_count
from bot.services.context import RepositoryContext
from bot.services.issues.content import should_write_issue_content, write_issue_content
from bot.services.issues.outbox import StateChangeReason, change_issue_state
from bot.services.issues.pass_streaks import find_current_streak, find_execution_obstacle
from bot.services.notifications.events import notify_fix_outcome


def reconcile_pending_fix(context: RepositoryContext, issue: Issue, number: int) -> None:
    """Show the progress of the fix in the closed `issue`, and confirm the fix once its passes are conclusive."""
    streak = find_current_streak(context, issue)
    if not (streak and issue.fixed_at):
        _clear_pending_fix(context, issue)
        return
    obstacle = find_execution_obstacle(context, issue, streak)
    is_confirmed = streak.is_conclusive and not obstacle
    is_expired = clock.now() - issue.fixed_at > MAX_CONFIRMATION_DURATION
    text = render_issue_notice(
        "fix_confirmed" if is_confirmed else "fix_unconfirmed",
        pull_number=find_fix_pull_number(context.session, issue, issue.fixed_at),
        streak=streak.counts,
        since=streak.started_at,
        earliest_at=streak.started_at + MIN_PASS_STREAK_DURATION,
        required_pass_count=compute_required_pass_count(streak.counts),
        check=obstacle,
        branch=context.repository.default_branch,
        is_expired=is_expired,
    )
    if should_write_issue_content(context, issue) and (issue.is_bot_authored or not issue.is_muted):
        write_issue_content(context, issue, number, fix_status=text)
    if is_confirmed:
        record_confirmed_fix(context, issue, text)
    elif is_expired:
        _clear_pending_fix(context, issue)


def record_confirmed_fix(context: RepositoryContext, issue: Issue, text: str) -> None:
    """Announce that the fix of `issue` is confirmed. The comment and the notification are sent once per closing."""
    notify_fix_outcome(context, issue.failure_groups[0], str(issue.closed_at), is_confirmed=True)
    with context.transaction(lock=False):
        issue.is_fix_pending = False
        insert_outbox_comment(context.session, issue, f"confirmed {issue.closed_at}", text)
        context.record_activity(f"confirmed the fix of #{issue.number}", failure_group=issue.failure_groups[0])


def record_failed_fix(context: RepositoryContext, issue: Issue, number: int, reason: StateChangeReason) -> None:
    """Reopen `issue`, whose flake recurred on code that contains the fix."""
    notify_fix_outcome(context, issue.failure_groups[0], str(issue.closed_at), is_confirmed=False)
    change_issue_state(context, issue, number, "reopened", reason)


def _clear_pending_fix(context: RepositoryContext, issue: Issue) -> None:
    with context.transaction(lock=False):
        issue.is_fix_pending = False
