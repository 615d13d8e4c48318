"""Auditing the steps in which tests failed: what else failed in them, and what did not run."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.domain.failure import Failure, FailureKind
from bot.parsing.fallback import extract_most_likely_error
from bot.parsing.shell.audit import audit_scripts
from bot.parsing.step_errors import FailedStep
from bot.parsing.timeline import (
    FailedTaskCount,
    ForeignFailure,
    PackageScript,
    RecursiveRunFailure,
    RunSummary,
    Step,
    TaskFailure,
    TaskStart,
    Timeline,
)

_MAX_AUDITED_RUNS = 50


@dataclass(frozen=True, slots=True)
class StepAudit:
    failures: tuple[Failure, ...]  # that the failed tests would otherwise hide
    is_complete: bool
    needs_reference: bool


def audit_steps(
    timeline: Timeline, failures: Sequence[Failure], build_errors: Sequence[Failure], failed_steps: Sequence[FailedStep]
) -> StepAudit:
    """Audit each step of `timeline` in which one of `failures` is a test failure."""
    hidden_failures: list[Failure] = []
    is_complete, needs_reference, audit_count = True, False, 0
    for step in timeline.split_steps():
        step_failures = [failure for failure in failures if step.contains_line(failure.line)]
        test_failures = [failure for failure in step_failures if failure.kind is FailureKind.TEST]
        if not test_failures:
            continue
        explanations = [*step_failures, *(error for error in build_errors if step.contains_line(error.line))]
        hidden_failures += _find_hidden_failures(timeline, step, explanations)
        is_complete &= not timeline.is_truncated and _are_tasks_accounted_for(timeline, step, explanations)
        has_step_failed = any(step.contains_line(failed.end.line_number) for failed in failed_steps)
        for failure in _get_first_failure_per_script(timeline, step, test_failures):
            if (audit_count := audit_count + 1) > _MAX_AUDITED_RUNS:
                return StepAudit(tuple(hidden_failures), is_complete=False, needs_reference=True)
            audit = audit_scripts(step, failure, timeline.get_label(failure), has_step_failed=has_step_failed)
            is_complete &= audit.is_complete
            needs_reference |= audit.needs_reference
    return StepAudit(tuple(hidden_failures), is_complete, needs_reference)


def _get_first_failure_per_script(timeline: Timeline, step: Step, failures: list[Failure]) -> list[Failure]:
    script_lines = [script.line for script in step.get_events(PackageScript)]
    first_failures: dict[object, Failure] = {}
    for failure in sorted(failures, key=lambda failure: failure.line or 0):
        key = failure.runner, timeline.get_label(failure), bisect(script_lines, failure.line or 0)
        first_failures.setdefault(key, failure)
    return list(first_failures.values())


def _find_hidden_failures(timeline: Timeline, step: Step, failures: list[Failure]) -> Iterator[Failure]:
    """Yield a failure for each failed task or foreign tool of `step` that none of `failures` explains."""
    parsed_runners = {failure.runner for failure in failures}
    events = step.get_events(ForeignFailure)
    foreign_failures = [event.failure for event in events if event.failure.runner not in parsed_runners][:1]
    yield from foreign_failures
    previous_failures: dict[tuple[str, str], TaskFailure] = {}
    start_lines: dict[tuple[str, str], int] = {}
    for event in step.events:
        if isinstance(event, PackageScript):
            start_lines["npm", event.label] = event.line
        elif isinstance(event, TaskFailure):
            key = event.tool, event.label
            previous, previous_failures[key] = previous_failures.get(key), event
            start_line = max(step.start.line, start_lines.get(key, 0), previous.line if previous else 0)
            # A caller repeats the failure of the task that it called.
            is_repeat = previous and (
                previous.depth > event.depth or (event.tool == "npm" and start_line == previous.line)
            )
            is_explained = any(
                start_line <= (failure.line or 0) <= event.line
                and (
                    not event.label
                    or failure.kind is not FailureKind.TEST
                    or timeline.get_label(failure) in (event.label, "")
                )
                for failure in (*failures, *foreign_failures)
            )
            if not is_repeat and not is_explained:
                yield extract_most_likely_error(event.cursor, start_line + 1)


def _are_tasks_accounted_for(timeline: Timeline, step: Step, failures: list[Failure]) -> bool:
    """Return whether the task counts that a monorepo tool printed agree with `failures` and the runs in `step`."""
    task_lines = [task.line for task in step.get_events(TaskStart)]
    failed_tasks = {timeline.get_label(failure) or bisect(task_lines, failure.line or 0) for failure in failures}
    return sum(event.count for event in step.get_events(FailedTaskCount)) <= len(failed_tasks) and all(
        len(step.get_events(RunSummary, event.start_line, event.line)) >= event.package_count
        for event in step.get_events(RecursiveRunFailure)[-1:]
    )
