"""What runs show about the fix of a flake: on its pull request, and after the merge."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum

from bot.domain.failure import ParseResult
from bot.domain.stress import StressResult, StressSummary
from bot.domain.work import WorkKind
from bot.parsing.names import is_same_test, tokenize_test_name
from bot.policy.execution import DISABLED_STATUSES, ExecutionStatus
from bot.policy.issue_closing import PassStreak

MIN_PASS_STREAK_DURATION = timedelta(days=3)  # Flaky failures cluster in time, so many passes in an hour prove little.
MAX_CONFIRMATION_DURATION = timedelta(days=90)
MAX_REQUIRED_PASS_COUNT = 10**9


class FixOutcome(StrEnum):
    NOT_FIXED = "not_fixed"
    DISABLED = "disabled"  # The pull request skips, renames or deletes the test.
    UNPROVEN = "unproven"
    VERIFIED = "verified"


@dataclass(frozen=True, slots=True)
class FixEvidence:
    """The runs of a pull request's head commit, as they concern one flake that it claims to fix."""

    streak: PassStreak  # the flake's failures before the fix, and the passes on the head commit
    stress_pass_count: int = 0  # of those passes
    has_recurred: bool = False
    execution: ExecutionStatus = ExecutionStatus.UNKNOWN


def decide_fix_outcome(evidence: FixEvidence) -> FixOutcome:
    if evidence.has_recurred:
        return FixOutcome.NOT_FIXED
    if evidence.execution in DISABLED_STATUSES:
        return FixOutcome.DISABLED
    is_significant = evidence.streak.failure_count > 0 and evidence.streak.is_significant
    return FixOutcome.VERIFIED if is_significant else FixOutcome.UNPROVEN


def count_stress_passes(summaries: Sequence[StressSummary], issue_number: int) -> int:
    """Count the stress runs that certainly executed the tests of issue `issue_number`, and passed.

    Runners count skipped tests without naming them, so a series that skipped any test may have skipped the flaky one.
    """
    return sum(
        summary.run_count
        for summary in summaries
        if issue_number in summary.issues and summary.result is StressResult.STABLE and not summary.skipped_test_count
    )


def has_only_stress_runs(result: ParseResult) -> bool:
    """Return whether all tests in `result` ran under `flakebot stress`, so that its job counts towards no rate."""
    has_test_run = any(item.kind is WorkKind.TEST_RUN for step in result.work for item in step.items)
    return bool(result.stress_summaries) and not has_test_run


def has_stress_failure(summaries: Sequence[StressSummary], tests: Sequence[str]) -> bool:
    """Return whether one of `tests` failed in the stress runs of `summaries`."""
    failed_tests = {failure.test for summary in summaries for failure in summary.failures if failure.test}
    return any(
        is_same_test(tokenize_test_name(test), tokenize_test_name(other)) for test in tests for other in failed_tests
    )


def is_streak_conclusive(streak: PassStreak, duration: timedelta) -> bool:
    """Return whether `streak`, which has lasted for `duration`, shows that the flake is gone if its test still runs."""
    return streak.is_significant and duration >= MIN_PASS_STREAK_DURATION


def compute_required_pass_count(streak: PassStreak) -> int:
    """Return the `pass_count` at which `streak` becomes significant."""
    pass_counts = range(MAX_REQUIRED_PASS_COUNT)
    return bisect_left(pass_counts, True, key=lambda count: replace(streak, pass_count=count).is_significant)
