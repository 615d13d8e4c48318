"""Which channels get an event, when a base branch counts as broken, and when the digest is due."""

from collections.abc import Collection, Hashable, Iterable, Sequence, Set
from datetime import datetime, timedelta

from bot.classification.regression_checks import MIN_CONSECUTIVE_FAILURES
from config.repository.notifications import NotificationEvent, NotificationRule

DIGEST_PERIOD = timedelta(weeks=1)
DIGEST_HOUR = 9  # on Mondays, in UTC


def select_channels(rules: Iterable[NotificationRule], event: NotificationEvent, owners: Collection[str]) -> set[str]:
    """Return the channels of the `rules` that select `event` for a test with `owners`."""
    return {rule.channel for rule in rules if event in rule.events and _is_owner_selected(rule, owners)}


def _is_owner_selected(rule: NotificationRule, owners: Collection[str]) -> bool:
    return not rule.owners or not set(map(str.lower, rule.owners)).isdisjoint(map(str.lower, owners))


def find_base_breakages[Key: Hashable](failures_by_run: Sequence[Set[Key]], known_flakes: Set[Key]) -> set[Key]:
    """Return the failures that break a base branch, given those of its latest runs, newest first.

    A failure must be in the last two runs, or in the last `MIN_CONSECUTIVE_FAILURES` if it is a known flake.
    """

    def is_persistent(failure: Key) -> bool:
        run_count = MIN_CONSECUTIVE_FAILURES if failure in known_flakes else 2
        return sum(failure in failures for failures in failures_by_run[:run_count]) == run_count

    return set(filter(is_persistent, failures_by_run[0] if failures_by_run else ()))


def compute_next_digest_time(now: datetime) -> datetime:
    monday = (now - timedelta(days=now.weekday())).replace(hour=DIGEST_HOUR, minute=0, second=0, microsecond=0)
    return monday if monday > now else monday + DIGEST_PERIOD
