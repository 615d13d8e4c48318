"""A writer's actions on one failure group, shared by the slash commands and the dashboard's forms.

The caller has checked that `actor` has write permission.
"""

from datetime import timedelta

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.domain.commands import CommandError
from bot.messages.replies import render_reply
from bot.services.context import RepositoryContext
from bot.services.issues.assignment import attach_group_to_issue, detach_group_from_issue, ensure_group_issue
from bot.services.quarantines import end_quarantine, start_quarantine
from bot.tasks.types import TaskType
from config.repository.settings import MAX_QUARANTINE_DAYS


def validate_quarantine_period(period: timedelta | None) -> None:
    """Raise `CommandError` unless `period` is None, which means the default, or within the limits."""
    if period is not None and not timedelta(0) < period <= timedelta(days=MAX_QUARANTINE_DAYS):
        raise CommandError(render_reply("bad_period", longest=MAX_QUARANTINE_DAYS))


def quarantine_group(
    context: RepositoryContext,
    group: FailureGroup,
    period: timedelta | None,
    *,
    actor: str,
    reason: str,
    pull_number: int | None = None,
) -> None:
    """Quarantine `group` for `period` from now. This also declares it a flake, and files or reopens its issue."""
    with context.transaction():
        ensure_group_issue(context, group)
        group.declared_by = group.declared_by or actor
        start_quarantine(context, group, period, actor=actor, reason=reason, pull_number=pull_number)


def declare_group(
    context: RepositoryContext,
    group: FailureGroup,
    *,
    actor: str,
    reason: str,
    pull_number: int | None = None,
    issue_number: int | None = None,
) -> None:
    """Declare `group` a flake, tracked in issue `issue_number` or else in its own."""
    if issue_number is None:
        ensure_group_issue(context, group)
    elif not attach_group_to_issue(context, group, issue_number):
        raise CommandError(render_reply("no_such_issue", number=issue_number))
    with context.transaction(lock=False):
        group.declared_by = actor
        context.record_activity(
            "declared it a flake", reason, actor=actor, pull_number=pull_number, failure_group=group
        )
        context.enqueue_task(TaskType.FAILURE_GROUP, group.id)


def withdraw_group(
    context: RepositoryContext, group: FailureGroup, *, actor: str, reason: str, pull_number: int | None = None
) -> None:
    """Discard the evidence that `group` is a flake, detach it from its issue and end its quarantine."""
    with context.transaction():
        detach_group_from_issue(context, group)
        group.declared_by, group.withdrawn_at = None, clock.now()
        end_quarantine(context, group, actor=actor, reason="it is not a flake", pull_number=pull_number)
        context.record_activity(
            "withdrew it as a flake", reason, actor=actor, pull_number=pull_number, failure_group=group
        )
        context.enqueue_task(TaskType.FAILURE_GROUP, group.id)
