"""Declares the failures in users' issues as known flakes, and revokes those declarations."""

from collections.abc import Sequence

from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.queries.issues import find_first_declarer, replace_declarations
from bot.domain.failure import Failure
from bot.history.grouping import find_or_create_failure_group
from bot.services.context import RepositoryContext
from bot.services.issues.state import move_group_to_issue
from bot.tasks.types import TaskType

MAX_DECLARED_FAILURES = 50


def replace_issue_declarations(
    context: RepositoryContext, issue: Issue, failures: Sequence[Failure], declared_by: str | None
) -> None:
    """Make `failures` the only ones that `issue` declares. The caller holds the repository's lock."""
    session = context.session
    declarers = {
        failure_group.id: None if issue.state_reason == "not_planned" else declared_by
        for failure in failures[:MAX_DECLARED_FAILURES]
        if (failure_group := find_or_create_failure_group(session, issue.repository_id, failure))
    }
    previous_declarers = replace_declarations(session, issue, declarers)
    for group_id in sorted(previous_declarers | declarers):
        failure_group = session.get_one(FailureGroup, group_id)
        if failure_group.withdrawn_at:
            continue
        _update_declarer(context, failure_group, previous_declarers.get(group_id))
        if group_id in declarers and _should_replace_issue(failure_group.issue, issue):
            move_group_to_issue(context, failure_group, issue)
        elif group_id not in declarers and failure_group.issue is issue and issue.state != "gone":
            move_group_to_issue(context, failure_group, None)


def _update_declarer(context: RepositoryContext, failure_group: FailureGroup, previous_declarer: str | None) -> None:
    """Set `declared_by` from the issues' declarations, unless a command or the settings file set it."""
    declarer = find_first_declarer(context.session, failure_group.id)
    if failure_group.declared_by in (None, previous_declarer) and failure_group.declared_by != declarer:
        failure_group.declared_by = declarer
        context.enqueue_task(TaskType.FAILURE_GROUP, failure_group.id)


def _should_replace_issue(current: Issue | None, candidate: Issue) -> bool:
    """Return whether a failure group moves to `candidate`. It stays in an open issue, or in the last one closed."""
    if not current or not (current.number or current.attempted_at) or current.state == "gone":
        return True
    if candidate.state_reason == "duplicate" or not current.closed_at:
        return False
    return not candidate.closed_at or candidate.closed_at > current.closed_at
