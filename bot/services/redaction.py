"""Removes secrets from what was stored and published before schema 0002, one batch for each run of the task.

Those rows do not record whether their text came from a log or an artifact, so the migration marks them all private.
A failure becomes quotable again once its job's log is found to have it.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from bot.db.models.runs import Job
from bot.db.redaction import (
    RedactionStage,
    list_jobs_with_private_output,
    list_quotable_failures,
    list_thread_numbers,
    rewrite_stored_text,
)
from bot.domain.failure import Failure, ParseResult
from bot.github import payloads
from bot.github.errors import GitHubClientError
from bot.history.visibility import hide_private_output
from bot.messages.flake_issue import ISSUE_END_MARKER
from bot.messages.scrubbing import Scrubber
from bot.messages.summary import SUMMARY_ISSUE_MARKER
from bot.parsing.logs import parse_log
from bot.parsing.masks import find_masked_values, mask_values
from bot.parsing.merging import attach_log_text, find_logged_failure
from bot.parsing.redaction import redact_failure
from bot.services.comments import find_sticky_comment
from bot.services.context import RepositoryContext
from bot.tasks.types import TaskType

BATCH_SIZE = 10


def redact_next_batch(context: RepositoryContext) -> None:
    """Advance the repository's `redaction_stage` by one batch, and enqueue the next."""
    match context.repository.redaction_stage:
        case RedactionStage.JOB_LOGS:
            _verify_next_jobs(context)
        case RedactionStage.COMMENTS if not context.settings.dry_run:
            _scrub_next_threads(context)
        case RedactionStage.MASKS:
            _delete_masked_values(context)
            return
        case _:
            return
    context.enqueue_task(TaskType.REDACTION)


def _verify_next_jobs(context: RepositoryContext) -> None:
    repository = context.repository
    jobs = list_jobs_with_private_output(context.session, repository.id, repository.redaction_cursor, BATCH_SIZE)
    for job in jobs:
        log = _fetch_log(context, job)
        with context.transaction():
            _attach_log(job, log)
            repository.redaction_cursor = job.id
    if not jobs:
        _save_progress(context, RedactionStage.COMMENTS)


def _save_progress(context: RepositoryContext, stage: RedactionStage, cursor: int | None = None) -> None:
    with context.transaction(lock=False):
        context.repository.redaction_stage, context.repository.redaction_cursor = stage, cursor


def _fetch_log(context: RepositoryContext, job: Job) -> ParseResult:
    try:
        log = parse_log(context.github.actions.download_log(int(job.external_id)), has_failed=job.failed)
    except GitHubClientError:  # The log has expired, so the job's failures stay private.
        return ParseResult()
    return replace(log, failures=tuple(map(redact_failure, log.failures)))


def _attach_log(job: Job, log: ParseResult) -> None:
    for occurrence in job.occurrences:
        stored, group = occurrence.failure, occurrence.failure_group
        if not stored.private or stored.logged or not (logged := find_logged_failure(log, stored)):
            continue
        occurrence.failure = attach_log_text(stored, logged)
        if group and group.example.private:
            is_source = replace(group.example, logged=None) == stored
            if is_source or not group.example.logged:
                group.example = attach_log_text(group.example, logged)


def _scrub_next_threads(context: RepositoryContext) -> None:
    repository = context.repository
    numbers = list_thread_numbers(context.session, repository.id, repository.redaction_cursor, BATCH_SIZE)
    scrubber = _build_scrubber(context, numbers)
    for number in numbers:
        with suppress(GitHubClientError):  # The thread was deleted.
            _scrub_issue(context, context.github.issues.fetch_issue(number), scrubber)
        with suppress(GitHubClientError):
            _scrub_comments(context, number, scrubber)
        _save_progress(context, RedactionStage.COMMENTS, number)
    if not numbers:
        with suppress(GitHubClientError):  # Issues are turned off.
            own_issues = context.github.issues.fetch_issues_by_author(
                context.runtime.app.login, datetime(2000, 1, 1, tzinfo=UTC)
            )
            for issue in [issue for issue in own_issues if issue.body.startswith(SUMMARY_ISSUE_MARKER)]:
                _scrub_issue(context, issue, scrubber)
        _save_progress(context, RedactionStage.MASKS)


def _build_scrubber(context: RepositoryContext, numbers: list[int]) -> Scrubber:
    failures = list_quotable_failures(context.session, context.repository.id, numbers)
    return Scrubber((failure, hide_private_output(context.repository, failure)) for failure in failures)


def _scrub_issue(context: RepositoryContext, issue: payloads.Issue, scrubber: Scrubber) -> None:
    """Scrub the title and the generated block of an issue that the bot filed. What people wrote around it stays."""
    if issue.user.login != context.runtime.app.login:
        return
    start = max(0, issue.body.find("<!-- flakebot:"))
    block, end_marker, remainder = issue.body[start:].partition(ISSUE_END_MARKER)
    body = f"{issue.body[:start]}{scrubber.scrub_markdown(block)}{end_marker}{remainder}"
    title = scrubber.scrub_title(issue.title)
    if (title, body) != (issue.title, issue.body):
        context.github.issues.update_issue(issue.number, title=title, body=body)


def _scrub_comments(context: RepositoryContext, number: int, scrubber: Scrubber) -> None:
    for comment in list(context.github.issues.fetch_comments(number)):
        if comment.user.login != context.runtime.app.login:
            continue
        if (body := scrubber.scrub_markdown(comment.body)) == comment.body:
            continue
        context.github.issues.update_comment(comment.id, body)
        sticky_comment = find_sticky_comment(context, number)
        if sticky_comment and sticky_comment.external_id == comment.id:  # This edit may have replaced a newer one.
            with context.transaction(lock=False):
                sticky_comment.digest = sticky_comment.summary_digest = ""
                context.enqueue_task(TaskType.PULL_REQUEST, number)


def _delete_masked_values(context: RepositoryContext) -> None:
    scrubber = _build_scrubber(context, [])

    def mask_failure(failure: Failure) -> Failure:
        own_values = find_masked_values(failure.logged, failure, is_same_job=True) if failure.logged else {}
        return mask_values(failure, scrubber.masked_values | own_values) if failure.private else failure

    with context.transaction():
        rewrite_stored_text(context.session, context.repository.id, mask_failure, scrubber.scrub_title)
        context.repository.redaction_stage = None
