"""Detecting the events that channels can select. Imported history runs none of this."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime

from bot import clock
from bot.classification.flakiness import is_known_flake
from bot.classification.regression_checks import MIN_CONSECUTIVE_FAILURES
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.repositories import Backfill
from bot.db.models.runs import Run
from bot.db.queries.notifications import find_latest_notification_key, list_latest_base_runs
from bot.domain.failure import Failure
from bot.history.classifier import Classifier
from bot.history.occurrences import list_persistent_occurrences, load_failure_history
from bot.history.visibility import hide_private_output
from bot.messages.notifications import (
    render_broken_base,
    render_fix_outcome,
    render_new_flake,
    render_quarantine_ending,
    render_recovered_base,
)
from bot.policy.notifications import find_base_breakages, select_channels
from bot.services.context import RepositoryContext
from bot.services.flake_owners import list_group_owners
from bot.services.notifications.delivery import record_notification
from config.repository.notifications import NotificationEvent


def notify_if_new_flake(context: RepositoryContext, group: FailureGroup) -> None:
    """Notify once if runs since the installation have shown that the untracked `group` is a flake."""
    if group.issue_id or group.declared_by or not context.runtime.settings.notify_urls:
        return
    history = load_failure_history(context.session, group, clock.now())
    backfill = context.session.get(Backfill, context.repository.id)
    imported = tuple(item for item in history.occurrences if backfill and item.occurred_at <= backfill.started_at)
    if is_known_flake(group.example, history) and not is_known_flake(
        group.example, replace(history, occurrences=imported)
    ):
        _notify_about_group(context, group, "new-flake", "", render_new_flake)


def notify_quarantine_ending(context: RepositoryContext, group: FailureGroup, ends_at: datetime) -> None:
    def render_message(failure: Failure, url: str) -> str:
        return render_quarantine_ending(failure, ends_at, url)

    _notify_about_group(context, group, "quarantine-ending", ends_at.isoformat(), render_message)


def notify_fix_outcome(context: RepositoryContext, group: FailureGroup, fix_key: str, *, is_confirmed: bool) -> None:
    """Notify once for each `fix_key` that the fix of `group` is confirmed, or that the flake has returned."""

    def render_message(failure: Failure, url: str) -> str:
        return render_fix_outcome(failure, is_confirmed=is_confirmed, url=url)

    _notify_about_group(context, group, "fix-confirmed" if is_confirmed else "fix-failed", fix_key, render_message)


def notify_base_status(context: RepositoryContext, run: Run) -> None:
    """Notify when the workflow of `run` breaks on its base branch, and when it next passes."""
    runs = list_latest_base_runs(context.session, run, MIN_CONSECUTIVE_FAILURES)
    if not runs:
        return
    topic, latest = f"base/{run.branch}/{run.workflow}", runs[0]
    last_key = find_latest_notification_key(context.session, run.repository_id, topic) or ""
    state, _, last_run_id = last_key.partition("/")
    if state == "broken" and latest.conclusion == "success":
        broken_run = context.session.get(Run, int(last_run_id))
        if broken_run and (latest.created_at, latest.id) < (broken_run.created_at, broken_run.id):
            return  # `broken_run` is being re-run, and a pass of earlier code is no recovery.
        # The recovery goes to the channels that the breakage selected.
        occurrences = _list_run_occurrences(broken_run, all_attempts=True) if broken_run else []
        key, text = f"recovered/{last_run_id}", render_recovered_base(run.branch, run.workflow, latest.url)
    elif state != "broken" and (occurrences := _list_breaking_occurrences(context, runs)):
        failures = [hide_private_output(context.repository, occurrence.failure) for occurrence in occurrences]
        key, text = f"broken/{latest.id}", render_broken_base(run.branch, run.workflow, failures, latest.url)
    else:
        return
    groups = {occurrence.failure_group for occurrence in occurrences if occurrence.failure_group}
    record_notification(context, topic, key, text, _select_channels(context, "broken-base", groups))


def _list_breaking_occurrences(context: RepositoryContext, runs: Collection[Run]) -> list[Occurrence]:
    """List one occurrence of each failure that persists across `runs`. One without a signature counts by its job."""
    occurrences_by_run = [
        {item.failure_group or item.job.job_key: item for item in _list_run_occurrences(run)} for run in runs
    ]
    latest, classifier = occurrences_by_run[0], Classifier(context.session, clock.now())
    flakes = {key for key in latest if isinstance(key, FailureGroup) and classifier.is_known_flake(key)}
    breakages = find_base_breakages([occurrences.keys() for occurrences in occurrences_by_run], flakes)
    return [occurrence for key, occurrence in latest.items() if key in breakages]


def _list_run_occurrences(run: Run, *, all_attempts: bool = False) -> list[Occurrence]:
    """Return the persistent occurrences in the failed jobs of `run`."""
    failed_jobs = (job for job in (run.jobs if all_attempts else run.latest_jobs) if job.failed)
    return [occurrence for job in failed_jobs for occurrence in list_persistent_occurrences(job)]


def _notify_about_group(
    context: RepositoryContext,
    group: FailureGroup,
    event: NotificationEvent,
    key: str,
    render: Callable[[Failure, str], str],
) -> None:
    if context.runtime.settings.notify_urls:
        text = render(
            hide_private_output(context.repository, group.example), f"{context.dashboard_url}/flakes/{group.id}"
        )
        record_notification(context, f"{event}/{group.id}", key, text, _select_channels(context, event, [group]))


def _select_channels(
    context: RepositoryContext, event: NotificationEvent, groups: Collection[FailureGroup]
) -> set[str]:
    rules = context.settings.notifications
    owners_by_group = list_group_owners(context, groups) if any(rule.owners for rule in rules) else {}
    return select_channels(rules, event, {owner for owners in owners_by_group.values() for owner in owners})
