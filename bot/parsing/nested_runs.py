"""Failures that a test printed, when it started a test runner itself."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.failure import Failure, FailureKind
from bot.parsing.step_errors import FailedStep
from bot.parsing.timeline import Timeline


@dataclass(frozen=True, slots=True)
class EnclosingRun:
    """A run whose own failure count matches its parsed failures."""

    start_line: int
    end_line: int
    runner: str
    label: str
    has_failed: bool


def list_nested_failures(
    failures: Sequence[Failure], runs: Sequence[EnclosingRun], failed_steps: Sequence[FailedStep], timeline: Timeline
) -> set[Failure]:
    """Return the test `failures` of other runners within `runs`, unless they alone can explain a failed step."""
    nested_failures = set()
    for failure in failures:
        index = bisect(runs, failure.line or 0, key=lambda run: run.end_line)
        if index == len(runs) or failure.kind is not FailureKind.TEST:
            continue
        run = runs[index]
        is_enclosed = run.start_line < (failure.line or 0) and run.label == timeline.get_label(failure)
        has_step_passed = bool(failed_steps) and not any(step.contains_failure(failure) for step in failed_steps)
        if is_enclosed and run.runner != failure.runner and (run.has_failed or has_step_passed):
            nested_failures.add(failure)
    return nested_failures
