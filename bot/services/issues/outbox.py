"""Comments that an issue gets at most once. Each is stored first, and looked up on GitHub before it is sent."""

from typing import NamedTuple

from bot.db.models.issues import Issue, OutboxComment
from bot.db.queries.issues import insert_outbox_comment, list_unsent_comments
from bot.domain.digests import compute_digest
from bot.github.errors import GitHubClientError
from bot.messages.markdown import render_marker
from bot.services.comments import find_marked_comment_id
from bot.services.context import RepositoryContext
from bot.services.issues.state import apply_issue_payload
from bot.tasks.types import TaskType


class StateChangeReason(NamedTuple):
    """The comment that says why an issue is closed or reopened, and its deduplication key."""

    key: str
    text: str


def enqueue_issue_comment(context: RepositoryContext, issue: Issue, key: str, text: str) -> None:
    """Store a comment to send once `issue` is filed. A dry run discards it."""
    if not context.settings.dry_run:
        with context.transaction(lock=False):
            insert_outbox_comment(context.session, issue, key, text)
            context.enqueue_task(TaskType.ISSUE, issue.id)


def change_issue_state(
    context: RepositoryContext, issue: Issue, number: int, state_reason: str, reason: StateChangeReason
) -> None:
    """Close or reopen `issue` with GitHub's `state_reason`. The comment is stored first, so it survives a crash."""
    state, action = ("open", "reopened") if state_reason == "reopened" else ("closed", "closed")
    with context.transaction(lock=False):
        insert_outbox_comment(context.session, issue, reason.key, reason.text, state)
    payload = context.github.issues.set_state(number, state, state_reason)
    with context.transaction(lock=False):
        apply_issue_payload(context, issue, payload)
        first_group = next(iter(issue.failure_groups), None)
        context.record_activity(f"{action} #{number}", reason.text.partition("\n")[0], failure_group=first_group)


def forward_unsent_comments(context: RepositoryContext, source: Issue, target: Issue) -> None:
    for comment in list_unsent_comments(context.session, source):
        insert_outbox_comment(context.session, target, comment.key, comment.text or "")


def send_outbox_comments(context: RepositoryContext, issue: Issue, number: int) -> None:
    """Send the unsent comments of `issue`, and delete those that a later state change made obsolete."""
    for comment in list_unsent_comments(context.session, issue):
        if comment.state in (None, issue.state):
            _send_comment(context, issue, number, comment)
        else:
            with context.transaction(lock=False):
                context.session.delete(comment)


def _send_comment(context: RepositoryContext, issue: Issue, number: int, comment: OutboxComment) -> None:
    marker, error_message = render_marker(f"notice {compute_digest(comment.key)}"), None
    try:
        if not issue.is_muted and not find_marked_comment_id(context, number, marker):
            context.github.issues.create_comment(number, f"{marker}\n{comment.text}")
    except GitHubClientError as error:  # The issue is locked, or has the maximum number of comments.
        error_message = str(error)
    with context.transaction(lock=False):
        comment.text = None
        if error_message is not None:
            context.record_activity(f"could not comment on #{number}", error_message)
