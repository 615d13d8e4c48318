"""Writes the bot's comments: the one sticky comment of a pull request or issue, and replies to commands."""

from contextlib import suppress
from datetime import datetime, timedelta

from bot import clock
from bot.db.models.pull_requests import StickyComment
from bot.domain.commands import Reply
from bot.domain.digests import compute_digest
from bot.github.errors import GitHubClientError, GitHubNotFoundError
from bot.messages.markdown import render_marker
from bot.services.context import RepositoryContext
from bot.tasks.types import TaskType

REPORT_MARKER = render_marker("report")
MIN_EDIT_DELAY = timedelta(seconds=15)
MAX_EDIT_DELAY = timedelta(minutes=15)
STATISTICS_EDIT_DELAY = timedelta(hours=6)  # Otherwise each occurrence would edit every pull request with the flake.


def find_sticky_comment(context: RepositoryContext, number: int) -> StickyComment | None:
    return context.session.get(StickyComment, (context.repository.id, number))


def write_sticky_comment(
    context: RepositoryContext, number: int, text: str, summary: str = "", *, is_interim: bool = False
) -> datetime | None:
    """Create or edit the sticky comment on `number`, if `text` differs from its body.

    An edit that keeps `summary` is rate-limited. If it has to wait, return the time when it is due.
    """
    body, comment = f"{REPORT_MARKER}\n{text}", find_sticky_comment(context, number)
    if comment and comment.digest == compute_digest(body):
        return None
    summary = compute_digest(summary or text)
    has_same_summary = comment is not None and comment.summary_digest == summary
    if (
        comment
        and has_same_summary
        and (due_at := comment.written_at + _compute_edit_delay(comment, is_interim)) > clock.now()
    ):
        return due_at
    if comment:
        with context.transaction(lock=False):
            comment.digest = comment.summary_digest = ""  # An edit that seems to fail may have taken effect.
    try:
        external_id = upsert_marked_comment(
            context, number, REPORT_MARKER, comment.external_id if comment else None, body
        )
    except GitHubClientError as error:
        if "locked" in str(error) or isinstance(error, GitHubNotFoundError):
            return None
        raise
    with context.transaction(lock=False):
        comment = comment or StickyComment(repository_id=context.repository.id, number=number)
        comment.edit_count = comment.edit_count + 1 if has_same_summary else 0
        comment.external_id, comment.digest, comment.summary_digest = external_id, compute_digest(body), summary
        comment.written_at = clock.now()
        context.session.add(comment)
    return None


def upsert_marked_comment(context: RepositoryContext, number: int, marker: str, known_id: int | None, body: str) -> int:
    """Set the `body` of the bot's comment with `marker`, or create it, and return its id."""
    comment_id = known_id or find_marked_comment_id(context, number, marker)
    if not comment_id:
        return context.github.issues.create_comment(number, body)
    try:
        context.github.issues.update_comment(comment_id, body)
    except GitHubNotFoundError:
        if not known_id:
            raise
        return upsert_marked_comment(context, number, marker, None, body)  # A user deleted the comment.
    return comment_id


def find_marked_comment_id(context: RepositoryContext, number: int, marker: str) -> int | None:
    """Return the id of the bot's comment that starts with `marker`. Anyone can copy one, so the author counts too."""
    marked = (comment for comment in context.github.issues.fetch_comments(number) if comment.body.startswith(marker))
    return next((comment.id for comment in marked if comment.user.login == context.runtime.app.login), None)


def enqueue_reply(context: RepositoryContext, reply: Reply) -> None:
    if reply.text or reply.comment_id:
        context.enqueue_unique_task(TaskType.REPLY, reply.key, reply)


def send_reply(context: RepositoryContext, reply: Reply) -> None:
    """Post `reply` once: a reaction if it has no text, and a comment otherwise."""
    marker = render_marker(f"reply {reply.key}")
    with suppress(GitHubClientError):  # The thread is locked, or the comment is gone.
        if not reply.text and reply.comment_id:
            context.github.issues.add_thumbs_up_reaction(reply.comment_id)
        elif not find_marked_comment_id(context, reply.number, marker):
            context.github.issues.create_comment(reply.number, f"{marker}\n{reply.text}")


def _compute_edit_delay(comment: StickyComment, is_interim: bool) -> timedelta:
    if not is_interim:
        return STATISTICS_EDIT_DELAY
    return min(MIN_EDIT_DELAY * (1 << 3 * min(comment.edit_count, 3)), MAX_EDIT_DELAY)
