"""The lifecycle of a quarantine: its start, the notifications to its owners, and its end."""

from datetime import timedelta

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.quarantines import Quarantine
from bot.db.queries.quarantines import count_automatic_quarantines, find_active_quarantine, has_been_quarantined
from bot.history.classifier import Classifier
from bot.history.visibility import hide_private_output
from bot.messages.replies import render_reply
from bot.services.context import RepositoryContext
from bot.services.issues.outbox import enqueue_issue_comment
from bot.services.notifications.events import notify_quarantine_ending
from bot.services.pull_requests import enqueue_affected_pull_request_updates
from bot.services.reference_runs import prefetch_references
from bot.tasks.types import TaskType

EXPIRY_WARNING_PERIOD = timedelta(days=2)
FILING_POLL_INTERVAL = timedelta(minutes=10)


def start_quarantine(
    context: RepositoryContext,
    failure_group: FailureGroup,
    period: timedelta | None,
    *,
    actor: str | None,
    reason: str,
    pull_number: int | None = None,
) -> None:
    """Quarantine `failure_group` for `period` from now, also if that shortens its active quarantine.

    Without a `period`, the default applies, unless the active quarantine ends later.
    """
    with context.transaction():
        now, default_period = clock.now(), timedelta(days=context.settings.quarantine.days)
        quarantine = find_active_quarantine(context.session, failure_group) or Quarantine(
            repository_id=failure_group.repository_id, failure_group=failure_group
        )
        quarantine.created_by, quarantine.reason, quarantine.sent_notifications = actor, reason, []
        quarantine.ends_at = now + period if period else max(now + default_period, quarantine.ends_at or now)
        quarantine.started_at = now
        context.session.add(quarantine)
        context.record_activity(
            f"quarantined it until {quarantine.ends_at:%Y-%m-%d}",
            reason,
            actor=actor,
            pull_number=pull_number,
            failure_group=failure_group,
        )
        _enqueue_quarantine_updates(context, failure_group)


def end_quarantine(
    context: RepositoryContext,
    failure_group: FailureGroup,
    *,
    actor: str | None,
    reason: str,
    pull_number: int | None = None,
) -> None:
    """End the active quarantine of `failure_group`, if it has one."""
    if quarantine := find_active_quarantine(context.session, failure_group):
        with context.transaction(lock=False):
            quarantine.ends_at = clock.now()
            context.record_activity(
                "ended its quarantine", reason, actor=actor, pull_number=pull_number, failure_group=failure_group
            )
            _enqueue_quarantine_updates(context, failure_group)


def review_quarantine(context: RepositoryContext, failure_group: FailureGroup) -> None:
    """End, reconcile or automatically start the quarantine of `failure_group` after its history changed."""
    quarantine = find_active_quarantine(context.session, failure_group)
    if quarantine and failure_group.fixed_at and failure_group.fixed_at >= quarantine.started_at.replace(microsecond=0):
        end_quarantine(context, failure_group, actor=None, reason="its issue was closed as fixed")
    elif quarantine:
        context.enqueue_task(TaskType.QUARANTINE, failure_group.id)
    elif context.settings.quarantine.automatic and _should_quarantine_automatically(context, failure_group):
        start_quarantine(context, failure_group, None, actor=None, reason="automatic quarantine is on")


def reconcile_quarantine(context: RepositoryContext, failure_group: FailureGroup) -> None:
    """Send the notifications that are due, and schedule this task for the next one or for the end."""
    quarantine = find_active_quarantine(context.session, failure_group)
    if not quarantine:
        _enqueue_dependent_updates(context, failure_group)
        return
    warn_at = quarantine.ends_at - min(EXPIRY_WARNING_PERIOD, (quarantine.ends_at - quarantine.started_at) / 2)
    due = {
        "automatic": quarantine.created_by is None,
        "broken": Classifier(context.session, clock.now()).is_broken(failure_group),
        "expiring": clock.now() >= warn_at,
    }
    for notification in [
        notification
        for notification, is_due in due.items()
        if is_due and notification not in quarantine.sent_notifications
    ]:
        _notify_owners(context, quarantine, notification)
    if due["expiring"]:
        notify_quarantine_ending(context, failure_group, quarantine.ends_at)
    context.enqueue_task(TaskType.QUARANTINE, failure_group.id, quarantine.ends_at if due["expiring"] else warn_at)
    prefetch_references(context, failure_group)


def _notify_owners(context: RepositoryContext, quarantine: Quarantine, notification: str) -> None:
    failure_group = quarantine.failure_group
    if not failure_group.issue or not failure_group.issue.number:
        context.enqueue_task(TaskType.QUARANTINE, failure_group.id, clock.now() + FILING_POLL_INTERVAL)
        return
    # Filing the issue of an automatic quarantine has just mentioned its owners.
    owners = [] if notification == "automatic" else failure_group.issue.owners
    example = hide_private_output(context.repository, failure_group.example)
    values = {"failure": example, "signature": failure_group.signature, "ends_at": quarantine.ends_at}
    key = f"{notification}-{failure_group.id}-{quarantine.ends_at:%Y%m%d%H%M}"
    with context.transaction(lock=False):
        enqueue_issue_comment(context, failure_group.issue, key, render_reply(notification, owners=owners, **values))
        quarantine.sent_notifications = [*quarantine.sent_notifications, notification]


def _should_quarantine_automatically(context: RepositoryContext, failure_group: FailureGroup) -> bool:
    """Return whether `failure_group` qualifies. It does only once, so an expiry or `/unquarantine` is final."""
    if not failure_group.issue or failure_group.issue.state != "open" or context.settings.dry_run:
        return False
    if has_been_quarantined(context.session, failure_group):
        return False
    if (
        count_automatic_quarantines(context.session, context.repository.id)
        >= context.settings.quarantine.automatic_limit
    ):
        return False
    classifier = Classifier(context.session, clock.now())
    return classifier.is_known_flake(failure_group) and not classifier.is_broken(failure_group)


def _enqueue_quarantine_updates(context: RepositoryContext, failure_group: FailureGroup) -> None:
    context.enqueue_task(TaskType.QUARANTINE, failure_group.id)
    _enqueue_dependent_updates(context, failure_group)


def _enqueue_dependent_updates(context: RepositoryContext, failure_group: FailureGroup) -> None:
    enqueue_affected_pull_request_updates(context, failure_group)
    if failure_group.issue_id:
        context.enqueue_task(TaskType.ISSUE, failure_group.issue_id)
