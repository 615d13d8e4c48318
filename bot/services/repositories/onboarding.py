"""Runs a new repository's backfill, and ends it with one summary issue."""

from contextlib import suppress
from datetime import timedelta

from bot import clock
from bot.analytics.flake_statistics import list_flakes_by_cost
from bot.db.models.repositories import Backfill
from bot.db.queries.issues import count_imported_issues, is_issue_import_complete
from bot.db.queries.repositories import BACKFILL_PERIOD
from bot.github.errors import GitHubClientError
from bot.messages.summary import SUMMARY_ISSUE_MARKER, SUMMARY_ISSUE_TITLE, render_summary_issue
from bot.services.context import RepositoryContext
from bot.services.ingestion.backfill import (
    LIVE_MARGIN,
    fetch_unknown_margin_runs,
    import_run,
    run_backfill_step,
    start_backfill,
)
from bot.tasks.inspection import has_pending_deliveries
from bot.tasks.types import TaskType

MAX_SUMMARY_ROWS = 20
DELIVERY_DELAY = timedelta(seconds=10)
IMPORT_POLL_INTERVAL = timedelta(seconds=10)


def advance_onboarding(context: RepositoryContext) -> None:
    """Run one backfill step and enqueue the next, or finish once the issue import is complete too."""
    if not context.session.get(Backfill, context.repository.id):
        context.enqueue_task(TaskType.RECENT_RUNS)
    backfill = start_backfill(context)
    if backfill.finished_at:
        return
    if run_backfill_step(context.without_enqueuing(), backfill):
        context.enqueue_task(TaskType.OWNERS)
        context.enqueue_task(TaskType.BACKFILL)
    elif not is_issue_import_complete(context.session, context.repository.id):
        context.enqueue_task(TaskType.BACKFILL, "", clock.now() + IMPORT_POLL_INTERVAL)
    else:
        _create_summary_issue(context, backfill)
        with context.final_transaction(lock=False):
            backfill.finished_at = clock.now()


def import_recent_runs(context: RepositoryContext) -> None:
    """Import the runs that ended just before the installation, which neither the backfill nor a webhook covers.

    Some runs in the backfill's margin ended after the installation, and need their comment. So this waits until
    their deliveries have been processed.
    """
    backfill = start_backfill(context)
    if not (runs := fetch_unknown_margin_runs(context, backfill)):
        return
    is_too_early = clock.now() < backfill.started_at + LIVE_MARGIN + DELIVERY_DELAY
    if is_too_early or has_pending_deliveries(context.session, context.repository.id):
        context.enqueue_task(TaskType.RECENT_RUNS, due_at=clock.now() + DELIVERY_DELAY)
        return
    for run_info in runs:
        import_run(context.without_enqueuing(), run_info)
    context.enqueue_task(TaskType.OWNERS)


def _create_summary_issue(context: RepositoryContext, backfill: Backfill) -> None:
    """Create the summary issue once, unless the backfill found no flakes."""
    flakes = list_flakes_by_cost(
        context.session,
        context.repository,
        backfill.started_at - BACKFILL_PERIOD,
        backfill.started_at,
        MAX_SUMMARY_ROWS,
    )
    if not flakes or context.settings.dry_run or not context.settings.issues.enabled:
        return
    issues_api = context.github.issues
    body = render_summary_issue(
        flakes, backfill.run_count, count_imported_issues(context.session, context.repository.id)
    )
    with suppress(GitHubClientError):  # Issues are turned off.
        own_issues = issues_api.fetch_issues_by_author(context.runtime.app.login, since=backfill.started_at)
        if not any(issue.body.startswith(SUMMARY_ISSUE_MARKER) for issue in own_issues):
            issues_api.create_issue(SUMMARY_ISSUE_TITLE, body, [])
