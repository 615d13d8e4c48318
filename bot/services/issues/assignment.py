"""Assigns failure groups to issues, from the evidence or on a writer's command. Nothing here writes to GitHub."""

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.history.classifier import Classifier
from bot.services.context import RepositoryContext
from bot.services.issues.matching import find_matching_issue
from bot.services.issues.state import (
    apply_issue_payload,
    create_pending_issue,
    move_group_to_issue,
    propagate_fixed_state,
    upsert_issue,
)
from bot.services.issues.sync import fetch_repository_issue
from bot.tasks.types import TaskType


def assign_issue_if_flaky(context: RepositoryContext, failure_group: FailureGroup) -> None:
    """Give a known flake an issue if it has none, and enqueue the update of an open or fixed issue."""
    needs_issue = context.settings.issues.enabled and failure_group.example.test and not failure_group.issue_id
    if needs_issue and Classifier(context.session, clock.now()).is_known_flake(failure_group):
        with context.transaction():
            move_group_to_issue(context, failure_group, _find_or_create_issue(context, failure_group))
    if failure_group.issue and (failure_group.issue.state == "open" or failure_group.issue.fixed_at):
        context.enqueue_task(TaskType.ISSUE, failure_group.issue.id)


def ensure_group_issue(context: RepositoryContext, failure_group: FailureGroup) -> Issue:
    """Request that the issue of `failure_group` be filed or reopened, regardless of the daily limit."""
    with context.transaction():
        issue = _find_or_create_issue(context, failure_group)
        if issue.state == "gone" or issue.state_reason == "duplicate":
            issue = create_pending_issue(context, failure_group)
        _request_open_issue(context, failure_group, issue)
    return issue


def attach_group_to_issue(context: RepositoryContext, failure_group: FailureGroup, number: int) -> bool:
    """Move `failure_group` to issue `number`, and return whether that issue exists. Call it outside a transaction."""
    if not (payload := fetch_repository_issue(context, number)):
        return False
    with context.transaction():
        issue = upsert_issue(context, payload)
        apply_issue_payload(context, issue, payload)
        _request_open_issue(context, failure_group, issue)
    return True


def detach_group_from_issue(context: RepositoryContext, failure_group: FailureGroup) -> None:
    with context.transaction():
        move_group_to_issue(context, failure_group, None)


def _request_open_issue(context: RepositoryContext, failure_group: FailureGroup, issue: Issue) -> None:
    issue.desired_state, issue.refused_at = "open", None
    move_group_to_issue(context, failure_group, issue)
    propagate_fixed_state(context, issue)
    context.enqueue_task(TaskType.ISSUE, issue.id)


def _find_or_create_issue(context: RepositoryContext, failure_group: FailureGroup) -> Issue:
    existing_issue = failure_group.issue or find_matching_issue(context.session, failure_group)
    return existing_issue or create_pending_issue(context, failure_group)
