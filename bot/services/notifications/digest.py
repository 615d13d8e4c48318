"""The weekly digest of each repository's costliest flakes."""

from bot import clock
from bot.analytics.flake_statistics import get_cost_sort_key, list_flake_statistics
from bot.db.engine import Session
from bot.db.models.failures import FailureGroup
from bot.db.queries.notifications import list_repositories_installed_before
from bot.history.visibility import hide_private_output
from bot.messages.notifications import render_digest
from bot.policy.notifications import DIGEST_PERIOD, select_channels
from bot.services.context import RepositoryContext
from bot.services.flake_owners import list_group_owners
from bot.services.notifications.delivery import record_notification
from bot.tasks.queue import enqueue_repository_task
from bot.tasks.types import TaskType


def enqueue_digests(session: Session) -> None:
    """Enqueue the digest of each repository that has been installed for a week. They merge into few messages."""
    for repository in list_repositories_installed_before(session, clock.now() - DIGEST_PERIOD):
        enqueue_repository_task(session, repository, TaskType.DIGEST, "")


def notify_digest(context: RepositoryContext) -> None:
    """Send each channel one digest of the past week's flakes that its rules select. Without any, send nothing."""
    session, repository, now = context.session, context.repository, clock.now()
    ranking = sorted(list_flake_statistics(session, repository.id, now - DIGEST_PERIOD), key=get_cost_sort_key)
    flakes = {session.get_one(FailureGroup, row.id): row for row in ranking if row.evidence_count}
    rules = [rule for rule in context.settings.notifications if "digest" in rule.events]
    owners_by_group = list_group_owners(context, flakes) if any(rule.owners for rule in rules) else {}
    for channel in sorted({rule.channel for rule in rules}):
        rows = [
            (hide_private_output(repository, group.example), statistics.failure_count, statistics.lost_seconds)
            for group, statistics in flakes.items()
            if channel in select_channels(rules, "digest", owners_by_group.get(group, ()))
        ]
        if rows:
            text = render_digest(rows, context.dashboard_url)
            record_notification(context, f"digest/{channel}", f"{now:%G-W%V}", text, [channel])
