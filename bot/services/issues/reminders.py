"""Reminds the owners of an unanswered issue whose flake still occurs."""

from datetime import timedelta

from bot import clock
from bot.db.models.issues import Issue
from bot.db.queries.issues import insert_outbox_comment
from bot.db.queries.occurrences import count_issue_failed_jobs
from bot.messages.issue_notices import render_issue_notice
from bot.services.context import RepositoryContext

REMINDER_INTERVAL = timedelta(days=7)


def is_reminder_due(context: RepositoryContext, issue: Issue) -> bool:
    is_unanswered = issue.is_bot_authored and not issue.answered
    can_mention_owner = any(owner.startswith("@") for owner in issue.owners)
    is_allowed = not issue.is_muted and issue.reminder_count < context.settings.issues.reminders
    has_waited = issue.pinged_at is not None and issue.pinged_at <= clock.now() - REMINDER_INTERVAL
    return is_unanswered and can_mention_owner and is_allowed and has_waited and _count_failures(context, issue) > 0


def remind_issue_owners(context: RepositoryContext, issue: Issue) -> None:
    """Add a reminder to the outbox of `issue`."""
    settings = context.settings.issues
    with context.transaction(lock=False):
        issue.reminder_count, issue.pinged_at = issue.reminder_count + 1, clock.now()
        text = render_issue_notice(
            "reminder",
            owners=issue.owners,
            failure_count=_count_failures(context, issue),
            is_last=issue.reminder_count == settings.reminders,
            label=settings.quiet_label,
        )
        insert_outbox_comment(context.session, issue, f"reminder {issue.reminder_count}", text, "open")
        context.record_activity(f"reminded the owners of #{issue.number}", failure_group=issue.failure_groups[0])


def _count_failures(context: RepositoryContext, issue: Issue) -> int:
    return count_issue_failed_jobs(context.session, issue, clock.now() - REMINDER_INTERVAL)
