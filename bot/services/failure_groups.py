"""Updates whatever depends on a failure group after its history has changed."""

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.queries.failure_groups import iterate_undeclared_examples, list_declared_group_ids
from bot.domain.failure import Failure
from bot.history.verdict_outcomes import update_verdict_outcomes
from bot.services.context import RepositoryContext
from bot.services.issues.assignment import assign_issue_if_flaky
from bot.services.notifications.events import notify_if_new_flake
from bot.services.pull_requests import enqueue_affected_pull_request_updates
from bot.services.quarantines import review_quarantine
from bot.tasks.types import TaskType
from config.repository.settings import SETTINGS_PATH, RepositorySettings, matches_any_wildcard


def review_failure_group(context: RepositoryContext, failure_group: FailureGroup) -> None:
    """Apply the settings' patterns to `failure_group`, and update its outcomes, issue, quarantine and pull requests."""
    with context.transaction(lock=False):
        _apply_patterns(context, failure_group)
        update_verdict_outcomes(context.session, failure_group.id, clock.now())
    notify_if_new_flake(context, failure_group)
    assign_issue_if_flaky(context, failure_group)
    review_quarantine(context, failure_group)
    enqueue_affected_pull_request_updates(context, failure_group)
    if failure_group.owners is None:
        context.enqueue_task(TaskType.OWNERS)


def enqueue_declared_group_reviews(context: RepositoryContext) -> None:
    """Enqueue a review of each stored group that the changed settings' patterns newly match, or no longer match."""
    session, repository_id = context.session, context.repository.id
    has_patterns = any(pattern.kind == "flaky" for pattern in context.settings.patterns)
    candidates = iterate_undeclared_examples(session, repository_id) if has_patterns else ()
    matching_ids = [group_id for group_id, example in candidates if _matches_flaky_pattern(context.settings, example)]
    for failure_group_id in (*list_declared_group_ids(session, repository_id, SETTINGS_PATH), *matching_ids):
        context.enqueue_task(TaskType.FAILURE_GROUP, failure_group_id)


def _apply_patterns(context: RepositoryContext, failure_group: FailureGroup) -> None:
    """Declare `failure_group` a flake if a `flaky` pattern matches it, and withdraw that if none does any more."""
    if not failure_group.withdrawn_at and failure_group.declared_by in (None, SETTINGS_PATH):
        is_match = _matches_flaky_pattern(context.settings, failure_group.example)
        failure_group.declared_by = SETTINGS_PATH if is_match else None


def _matches_flaky_pattern(settings: RepositorySettings, failure: Failure) -> bool:
    error = f"{failure.headline}\n{failure.message}"
    return any(
        failure.test and matches_any_wildcard(failure.test, (pattern.test,)) and pattern.matches_text(error)
        for pattern in settings.patterns
        if pattern.kind == "flaky"
    )
