"""Decides whether the base branch fails in the same way as a change."""

from collections.abc import Sequence
from itertools import takewhile
from operator import attrgetter

from bot.classification.evidence import ClassificationInput, JobResult
from bot.classification.regression_checks import MIN_CONSECUTIVE_FAILURES, exceeds_flake_rate


def find_base_failure_streak(evidence: ClassificationInput, *, is_flaky: bool) -> Sequence[JobResult]:
    """Return the base's consecutive failures that explain this failure, or an empty sequence."""
    for streak in (_find_streak_at_base_commit(evidence), _find_streak_at_failure_time(evidence)):
        applies = any(result.commit == evidence.base.commit for result in streak) or _is_streak_representative(
            evidence, streak
        )
        if applies and (not is_flaky or exceeds_flake_rate(len(streak), len(streak), evidence.flake_rate)):
            return streak
    return ()


def is_base_fixed(evidence: ClassificationInput, streak: Sequence[JobResult]) -> bool:
    """Return whether the base's latest conclusive run passed, and started after `streak`."""
    latest = [result for result in evidence.base.latest if result.is_conclusive]
    return bool(latest) and not latest[-1].failed and latest[-1].started_at >= streak[-1].started_at


def is_failing_persistently(latest: Sequence[JobResult]) -> bool:
    """Return whether the last three results failed, or the last one and all but one of the five before it."""
    streak_length = len(_find_streak(latest, len(latest) - 1))
    recent_failure_count = sum(result.is_persistent for result in latest[-6:])
    return streak_length >= MIN_CONSECUTIVE_FAILURES or (streak_length > 0 and recent_failure_count >= 5)


def _is_streak_representative(evidence: ClassificationInput, streak: Sequence[JobResult]) -> bool:
    """Return whether a `streak` on other commits can substitute for a run of the base commit.

    That takes two failures, and most other changes failing since, as a broken base would make them.
    """
    if len(streak) < 2:
        return False
    peer_failures = [peer.failed for peer in evidence.base.peers if peer.finished_at > streak[0].finished_at]
    return not peer_failures or sum(peer_failures) > len(peer_failures) / 2


def _find_streak_at_base_commit(evidence: ClassificationInput) -> Sequence[JobResult]:
    """Return the streak that contains the base commit's run or, while it has none, the run before it."""
    results, pushed_at = evidence.base.around_commit, evidence.base.pushed_at
    commit_indexes = [index for index, result in enumerate(results) if result.commit == evidence.base.commit]
    earlier_count = sum(result.started_at <= pushed_at for result in results) if pushed_at else 0
    return _find_streak(results, commit_indexes[0] if commit_indexes else earlier_count - 1)


def _find_streak_at_failure_time(evidence: ClassificationInput) -> Sequence[JobResult]:
    """Return the streak at the time of the failure.

    CI may have merged a newer base, and an external dependency may break a base that did not change.
    """
    results = evidence.base.around_failure
    earlier_count = sum(result.started_at <= evidence.occurrence.started_at for result in results)
    return _find_streak(results, earlier_count - 1) or _find_streak(results, earlier_count)


def _find_streak(results: Sequence[JobResult], index: int) -> Sequence[JobResult]:
    """Return the consecutive persistent failures that contain `results[index]`."""
    if not 0 <= index < len(results) or not results[index].is_persistent:
        return ()
    is_persistent = attrgetter("is_persistent")
    earlier = list(takewhile(is_persistent, reversed(results[:index])))
    return [*reversed(earlier), *takewhile(is_persistent, results[index:])]
