"""Whether a flaky test still runs. A job that passes without it says nothing about the flake."""

from collections.abc import Iterable
from enum import StrEnum

from bot.parsing.definitions import DefinitionStatus
from bot.parsing.execution_counts import ExecutionCounts
from bot.parsing.execution_logs import ExecutionLog


class ExecutionStatus(StrEnum):
    """From the strongest evidence against a test's execution to the evidence for it."""

    SKIPPED = "skipped"  # or deselected
    MISSING = "missing"  # renamed or deleted
    FEWER_TESTS = "fewer_tests"  # The job skips more tests or executes fewer, and does not name them.
    UNKNOWN = "unknown"
    RUNNING = "running"


DISABLED_STATUSES = (ExecutionStatus.SKIPPED, ExecutionStatus.MISSING)


def decide_execution_status(
    definition: DefinitionStatus, latest_log: ExecutionLog | None = None, earlier_counts: ExecutionCounts | None = None
) -> ExecutionStatus:
    """Combine the test's `definition` with the log of its job's latest pass and the totals from when it last failed."""
    if definition is DefinitionStatus.MISSING:  # A passed test of the same title may be another suite's.
        return ExecutionStatus.MISSING
    if latest_log and latest_log.has_passed and not latest_log.is_skipped:
        return ExecutionStatus.RUNNING
    if definition is DefinitionStatus.SKIPPED or (latest_log and latest_log.is_skipped and not latest_log.has_passed):
        return ExecutionStatus.SKIPPED
    if latest_log and earlier_counts and None not in (latest_log.counts.executed_count, earlier_counts.executed_count):
        is_reduced = _has_fewer_tests(latest_log.counts, earlier_counts)
        return ExecutionStatus.FEWER_TESTS if is_reduced else ExecutionStatus.RUNNING
    return ExecutionStatus.RUNNING if definition is DefinitionStatus.PRESENT else ExecutionStatus.UNKNOWN


def combine_execution_statuses(statuses: Iterable[ExecutionStatus]) -> ExecutionStatus:
    """Return the least favorable of `statuses`. A flake outside any test has none, and runs with its job."""
    return min(statuses, key=list(ExecutionStatus).index, default=ExecutionStatus.RUNNING)


def _has_fewer_tests(latest: ExecutionCounts, earlier: ExecutionCounts) -> bool:
    return latest.skipped_count > earlier.skipped_count or (latest.executed_count or 0) < (earlier.executed_count or 0)
