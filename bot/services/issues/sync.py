"""Synchronizes the stored issues with users' changes to their text, labels and state."""

from typing import Any

from bot.db.models.issues import Issue
from bot.db.queries.issues import find_issue_by_number
from bot.github import payloads
from bot.github.errors import GitHubNotFoundError
from bot.parsing.issues.keywords import is_flaky_label
from bot.parsing.redaction import redact_secrets
from bot.services.context import RepositoryContext
from bot.services.issues.declarations import replace_issue_declarations
from bot.services.issues.matching import index_issue_test_names
from bot.services.issues.state import apply_issue_payload, find_bot_issue_marker, move_group_to_issue, upsert_issue
from bot.services.issues.timeline import IssueTimeline, ParsedIssue, has_flaky_title_or_label
from bot.tasks.types import TaskType

STATE_CHANGE_ACTIONS = ("closed", "reopened", "deleted", "transferred")
HANDLED_ACTIONS = (*STATE_CHANGE_ACTIONS, "opened", "created", "edited", "labeled", "unlabeled", "assigned")


def is_relevant_issue_event(body: dict[str, Any]) -> bool:
    """Return whether to store the delivery. It cannot filter by title: a command may attach a flake to any issue."""
    return body.get("action") in HANDLED_ACTIONS and not body["issue"].get("pull_request")


def handle_issue_event(context: RepositoryContext, body: dict[str, Any]) -> None:
    """Enqueue the synchronization of the flake issue in an `issues` or `issue_comment` delivery."""
    payload, sender = payloads.Issue.model_validate(body["issue"]), body["sender"]["login"]
    issue = find_issue_by_number(context.session, context.repository.id, payload.number)
    if issue and sender == context.runtime.app.login and body["action"] not in STATE_CHANGE_ACTIONS:
        return
    if body["action"] == "labeled" and is_flaky_label(body.get("label", {}).get("name", "")):
        _store_labelled_text(context, payload, sender)
    if has_flaky_title_or_label(payload) or issue:
        context.enqueue_task(TaskType.ISSUE_SYNC, payload.number)


def sync_issue(context: RepositoryContext, number: int) -> None:
    if payload := fetch_repository_issue(context, number):
        sync_issue_from_payload(context, payload)


def fetch_repository_issue(context: RepositoryContext, number: int) -> payloads.Issue | None:
    """Fetch issue `number`. Return None for a pull request, and for a deleted or transferred issue, which is marked."""
    try:
        payload = context.github.issues.fetch_issue(number)
    except GitHubNotFoundError as error:
        if "disabled" not in str(error):  # Disabled issues return when they are enabled again.
            _mark_issue_removed(context, number)
        return None
    if payload.number != number or not _is_in_repository(context, payload):
        _mark_issue_removed(context, number)
        return None
    return None if payload.pull_request else payload


def sync_issue_from_payload(context: RepositoryContext, payload: payloads.Issue) -> None:
    """Update the index from a flake's issue, fetching its comments and events. Any other issue is ignored."""
    stored_issue = find_issue_by_number(context.session, context.repository.id, payload.number)
    if not (stored_issue or is_flake_issue(context, payload)):
        return
    parsed_issue = IssueTimeline(context, payload).build_parsed_issue(
        stored_issue.labelled_text if stored_issue else None
    )
    with context.transaction():
        issue = upsert_issue(context, payload)
        if not issue.changed_at or issue.changed_at <= payload.updated_at:
            _apply_parsed_issue(context, issue, payload, parsed_issue)
    if parsed_issue.duplicate_of and issue.failure_groups:
        _move_groups_to_original(context, issue, parsed_issue.duplicate_of)


def is_flake_issue(context: RepositoryContext, payload: payloads.Issue) -> bool:
    is_bot_authored = payload.user.login == context.runtime.app.login
    return bool(find_bot_issue_marker(context, payload)) if is_bot_authored else has_flaky_title_or_label(payload)


def _apply_parsed_issue(context: RepositoryContext, issue: Issue, payload: payloads.Issue, parsed: ParsedIssue) -> None:
    issue.changed_at, issue.answered = payload.updated_at, parsed.is_answered
    issue.labelled_text = issue.labelled_text or parsed.labelled_text
    state_reason = "duplicate" if parsed.duplicate_of else "not_planned" if parsed.is_abandoned else None
    apply_issue_payload(context, issue, payload, state_reason)
    if not (issue.is_bot_authored and issue.attempted_at):  # An issue filed from this database is found by its groups.
        index_issue_test_names(context.session, issue, parsed.tests)
    replace_issue_declarations(context, issue, parsed.failures, parsed.declared_by)
    if parsed.is_abandoned and not parsed.duplicate_of:
        for failure_group in list(issue.failure_groups):
            move_group_to_issue(context, failure_group, None)


def _is_in_repository(context: RepositoryContext, payload: payloads.Issue) -> bool:
    """Return whether the issue was not transferred. Its URL also changes when the repository is renamed."""
    repository_url = payload.html_url.rsplit("/", 2)[0]
    return repository_url == context.repository.url or repository_url == context.github.issues.fetch_repository_url()


def _mark_issue_removed(context: RepositoryContext, number: int) -> None:
    """Mark a stored issue as deleted or transferred. It keeps its failure groups, so that none is filed again."""
    with context.transaction():
        issue = find_issue_by_number(context.session, context.repository.id, number)
        if not issue or issue.state == "gone":
            return
        issue.state, issue.changed_at = "gone", None
        index_issue_test_names(context.session, issue, ())
        replace_issue_declarations(context, issue, (), None)
        for failure_group in issue.failure_groups:
            context.enqueue_task(TaskType.FAILURE_GROUP, failure_group.id)
        context.record_activity(f"lost track of #{number}", "It was deleted or transferred.")


def _move_groups_to_original(context: RepositoryContext, duplicate: Issue, number: int) -> None:
    if not (payload := fetch_repository_issue(context, number)):
        return
    with context.transaction():
        original = upsert_issue(context, payload)
        if original.state_reason == "duplicate":  # Two issues may each name the other.
            return
        for failure_group in list(duplicate.failure_groups):
            move_group_to_issue(context, failure_group, original)
        context.enqueue_task(TaskType.ISSUE_SYNC, number)
        context.record_activity(
            f"moved the flakes of #{duplicate.number} to #{number}", "It was closed as a duplicate."
        )


def _store_labelled_text(context: RepositoryContext, payload: payloads.Issue, labeller: str) -> None:
    """Store the title and body that a writer labelled. Only this delivery has them as the writer saw them."""
    if labeller != payload.user.login and context.github.has_write_permission(labeller):
        with context.transaction():
            upsert_issue(context, payload).labelled_text = [redact_secrets(payload.title), redact_secrets(payload.body)]
