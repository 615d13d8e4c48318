"""Changes the rows of an issue and its failure groups. Except for `upsert_issue`, the caller opens the transaction."""

from uuid import uuid4

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.queries.issues import find_issue_by_number, find_pending_issue, list_unsent_comments
from bot.github import payloads
from bot.messages.flake_issue import find_issue_marker
from bot.parsing.redaction import redact_secrets
from bot.services.context import RepositoryContext
from bot.signatures.signature import compute_root_cause_id
from bot.tasks.types import TaskType


def create_pending_issue(context: RepositoryContext, failure_group: FailureGroup) -> Issue:
    """Create an issue to be filed. Its marker contains the root cause id, which thus survives a lost database."""
    root_cause_id = compute_root_cause_id(failure_group.example)
    return _add_issue(context, f"{uuid4().hex}_{root_cause_id}" if root_cause_id else uuid4().hex)


def find_bot_issue_marker(context: RepositoryContext, payload: payloads.Issue) -> str | None:
    """Return the marker in the issue's body if the bot is its author. Anyone can copy a marker."""
    return find_issue_marker(payload.body) if payload.user.login == context.runtime.app.login else None


def upsert_issue(context: RepositoryContext, payload: payloads.Issue) -> Issue:
    """Return the row for `payload`: the existing one, the pending one with its marker, or a new one."""
    marker = find_bot_issue_marker(context, payload)
    with context.transaction():
        if issue := find_issue_by_number(context.session, context.repository.id, payload.number):
            return issue
        if not (issue := find_pending_issue(context.session, context.repository.id, marker)):
            issue = _add_issue(context, marker or "")
            issue.is_bot_authored, issue.pinged_at = bool(marker), clock.now()
        issue.number = payload.number
        apply_issue_payload(context, issue, payload)
        return issue


def apply_issue_payload(
    context: RepositoryContext, issue: Issue, payload: payloads.Issue, state_reason: str | None = None
) -> None:
    """Copy the title, state and labels of `payload` to `issue`. A `state_reason` overrides the payload's."""
    is_closed = payload.state == "closed"
    was_fixed = issue.state_reason == "completed"
    if issue.state == "closed" and not is_closed:
        issue.reopened_at = issue.pinged_at = clock.now()
    if issue.closed_at != (closed_at := payload.closed_at if is_closed else None):
        issue.closed_at, issue.fix_commit = closed_at, None
    issue.title, issue.state = redact_secrets(payload.title), payload.state
    issue.state_reason = (state_reason or payload.state_reason or "completed") if is_closed else None
    if issue.state_reason != "completed":
        issue.is_fix_pending = False
    elif not was_fixed and issue.failure_groups:  # An issue that is imported closed has no groups yet.
        # The bot stores its comment before it closes an issue, and then nothing is left to confirm.
        issue.is_fix_pending = all(
            comment.state != "closed" for comment in list_unsent_comments(context.session, issue)
        )
        context.enqueue_task(TaskType.ISSUE, issue.id)
    issue.is_muted = context.settings.issues.quiet_label.lower() in (label.name.lower() for label in payload.labels)
    propagate_fixed_state(context, issue)


def propagate_fixed_state(context: RepositoryContext, issue: Issue) -> None:
    """Copy `fixed_at` from `issue` to its failure groups."""
    for failure_group in issue.failure_groups:
        if failure_group.fixed_at != issue.fixed_at:
            failure_group.fixed_at = issue.fixed_at
            context.enqueue_task(TaskType.FAILURE_GROUP, failure_group.id)


def move_group_to_issue(context: RepositoryContext, failure_group: FailureGroup, issue: Issue | None) -> None:
    """Assign `failure_group` to `issue`, and request the closing of a bot's issue that this leaves empty."""
    previous_issue = failure_group.issue
    if previous_issue is issue:
        return
    failure_group.issue, failure_group.fixed_at = issue, issue.fixed_at if issue else None
    context.session.flush()
    context.enqueue_task(TaskType.FAILURE_GROUP, failure_group.id)
    if issue and issue.desired_state == "closed":
        issue.desired_state = None
    if previous_issue and previous_issue.is_bot_authored and previous_issue.state == "open":
        if not previous_issue.failure_groups:
            previous_issue.desired_state = "closed"
        context.enqueue_task(TaskType.ISSUE, previous_issue.id)


def _add_issue(context: RepositoryContext, marker: str) -> Issue:
    issue = Issue(repository_id=context.repository.id, marker=marker, root_cause_id=marker.partition("_")[2] or None)
    context.session.add(issue)
    context.session.flush()
    return issue
