"""The state that the parsers of one log accumulate, and the result built from it."""

from collections import Counter
from collections.abc import Callable

from bot.domain.failure import (
    INCOMPLETE_RESULT_KINDS,
    MAX_FAILURES,
    MAX_MESSAGE_LENGTH,
    Failure,
    FailureKind,
    ParseResult,
    deduplicate_failures,
)
from bot.domain.stress import StressSummary
from bot.parsing.cursor import LineCursor
from bot.parsing.fallback import ends_with_error
from bot.parsing.nested_runs import EnclosingRun, list_nested_failures
from bot.parsing.step_audit import audit_steps
from bot.parsing.step_errors import MAX_BUILD_ERRORS, CandidateError, FailedStep, list_step_errors
from bot.parsing.timeline import Timeline
from bot.parsing.work_summary import summarize_work

MAX_STEPS = 50
MAX_CANDIDATE_ERRORS = 5000
_TAIL_LINE_COUNT = 5
_CRASH_WEIGHT = 2


class ParseLimitError(Exception):
    """The log exceeds a limit on failures, parsers or decoded lines."""


class ParseState:
    def __init__(self) -> None:
        self._failures: list[Failure] = []
        self._candidates: list[CandidateError] = []
        self._candidate_counts: Counter[tuple[int, FailureKind]] = Counter()
        self._failed_steps: list[FailedStep] = []
        self._step_start = self._command_start = self._failure_count = 0
        self._job_end: LineCursor | None = None
        self._late_crash: Failure | None = None
        self._has_job_passed = self._has_test_run = self._is_incomplete = self._is_interrupted = self._is_fail_fast = (
            False
        )
        self._enclosing_runs: list[EnclosingRun] = []
        self.line_number = 0  # of the line that is being parsed
        self.timeline = Timeline()
        self.is_gated = False
        self.stress_summaries: list[StressSummary] = []
        self.expects_job_end = False  # This CI system closes every log whose script was not broken off.

    def reserve_failure_slot(self) -> None:
        """Count one more failure. Raises ParseLimitError beyond MAX_FAILURES."""
        self._failure_count += 1
        if self._failure_count > MAX_FAILURES:
            self.mark_incomplete()
            raise ParseLimitError

    def add_test_run(self, failures: list[Failure], count_matches: bool) -> None:
        """Add the `failures` of a finished run. `count_matches` states that they equal the runner's own count."""
        free_count = MAX_FAILURES + 1 - len(self._failures)
        self._failures += failures[: max(0, free_count)]
        self._has_test_run, self._late_crash = True, None
        self._is_incomplete |= not count_matches or len(failures) >= free_count

    def add_enclosing_run(self, start_line_number: int, runner: str, label: str, *, has_failed: bool) -> None:
        """Record a run that ends at the current line, and whose tests may have printed other runners' output."""
        self._enclosing_runs.append(EnclosingRun(start_line_number, self.line_number, runner, label, has_failed))

    def add_failure(self, failure: Failure) -> None:
        """Add a definite failure outside any test run, such as a job timeout."""
        self.reserve_failure_slot()
        self._failures.append(failure)

    def add_candidate_error(self, failure: Failure, weight: int = 0) -> None:
        """Add a possible cause, which is reported only if its step failed and no definite failure explains that.

        The candidate with the highest `weight` in the step is chosen, and the earliest among equals.
        """
        self._candidates.append((weight, failure))
        self._candidate_counts[self._command_start, failure.kind] += 1
        self._is_incomplete |= len(self._candidates) >= MAX_CANDIDATE_ERRORS
        if len(self._candidates) > MAX_CANDIDATE_ERRORS:
            raise ParseLimitError

    def add_crash(self, build_crash: Callable[[], Failure]) -> None:
        """Add a crash as a candidate, since a test may kill a process on purpose. After the last run it is definite."""
        if self.can_add_candidate_error(FailureKind.CRASH, 1):
            self.add_candidate_error(build_crash(), _CRASH_WEIGHT)
        if self._has_test_run and not self._late_crash:
            self._late_crash = build_crash()

    def can_add_candidate_error(self, kind: FailureKind, max_count: int) -> bool:
        """Return whether the current command has fewer than `max_count` candidates of `kind`."""
        return (
            self._candidate_counts[self._command_start, kind] < max_count
            and len(self._candidates) < MAX_CANDIDATE_ERRORS
        )

    def mark_incomplete(self) -> None:
        """Record that the failures may not be all: there was a crash, an early stop or a count mismatch."""
        self._is_incomplete = True

    def mark_interrupted(self) -> None:
        """Record skipped work. The result is incomplete unless a build or infrastructure error explains it."""
        self._is_interrupted = True

    def mark_fail_fast(self) -> None:
        """Record a fail-fast option, which makes any result with a failure incomplete."""
        self._is_fail_fast = True

    def record_step_start(self, line: int) -> None:
        self._step_start = self._command_start = line
        self._late_crash = None

    def record_step_failure(self, end: LineCursor) -> None:
        self._add_failed_step(self._step_start, end)
        self._step_start = end.line_number + 1

    def record_command_start(self, line: int) -> None:
        """Start one of the commands that a tool such as tox runs in a step. Each failed one needs an explanation."""
        self._command_start = line

    def record_command_failure(self, end: LineCursor) -> None:
        self._add_failed_step(self._command_start, end)

    def record_job_end(self, end: LineCursor, has_passed: bool) -> None:
        self._job_end, self._has_job_passed = end.create_snapshot(), has_passed

    def build_result(self, last_line: LineCursor, has_failed: bool) -> ParseResult:
        """Return the result for a log that ends at `last_line`. `has_failed` states that its command failed."""
        self._discard_nested_failures()
        persistent_failures = [failure for failure in self._failures if not failure.passed_on_retry]
        if persistent_failures and self._late_crash and not self._failed_steps:
            persistent_failures.append(self._late_crash)
        failed_steps = self._failed_steps or self._infer_failed_steps(
            last_line, has_failed or bool(persistent_failures)
        )
        for step in failed_steps:
            persistent_failures += list_step_errors(step, self._candidates, persistent_failures)
        build_errors = [failure for _, failure in self._candidates if failure.kind is FailureKind.BUILD]
        # After the gate has let a failure through, the rest of its step runs.
        audit = audit_steps(
            self.timeline, persistent_failures, build_errors, self._failed_steps if self.is_gated else failed_steps
        )
        persistent_failures += audit.failures
        failures = sorted(deduplicate_failures(self._failures + persistent_failures), key=_get_sort_key)
        is_doubted = (
            self._is_incomplete
            or not audit.is_complete
            or len(failures) > MAX_FAILURES
            or self._may_hide_failures(persistent_failures)
        )
        is_accounted_for = (self._has_test_run or bool(failures)) and not any(
            f.kind in INCOMPLETE_RESULT_KINDS for f in persistent_failures
        )
        return ParseResult(
            tuple(failures[:MAX_FAILURES]),
            is_accounted_for and not is_doubted,
            self.is_gated,
            is_doubted,
            work=summarize_work(self.timeline, [failure.line or 0 for failure in persistent_failures]),
            needs_reference=audit.needs_reference,
            stress_summaries=tuple(self.stress_summaries),
        )

    def _discard_nested_failures(self) -> None:
        """Discard the failures that tests printed. The result is incomplete, because parallel runs look the same."""
        nested_failures = list_nested_failures(self._failures, self._enclosing_runs, self._failed_steps, self.timeline)
        self._failures = [failure for failure in self._failures if failure not in nested_failures]
        self._is_incomplete |= bool(nested_failures and self._failures)

    def _may_hide_failures(self, persistent_failures: list[Failure]) -> bool:
        """Return whether work was skipped or errors were dropped, other than by a failure that stops a job."""
        kinds = {failure.kind for failure in persistent_failures}
        has_overflowed = any(f.kind is FailureKind.BUILD and _is_truncated(f.message) for f in persistent_failures)
        is_stop_explained = bool(kinds) and kinds <= {FailureKind.INFRASTRUCTURE, FailureKind.BUILD}
        return (
            has_overflowed or (self._is_fail_fast and bool(kinds)) or (self._is_interrupted and not is_stop_explained)
        )

    def _add_failed_step(self, first_line: int, end: LineCursor) -> None:
        if self._late_crash:
            self.add_failure(self._late_crash)
            self._late_crash = None
        if len(self._failed_steps) < MAX_STEPS:
            self._failed_steps.append(FailedStep(first_line, end.create_snapshot()))
        else:
            self.mark_incomplete()
        self._command_start = end.line_number + 1

    def _infer_failed_steps(self, last_line: LineCursor, has_failed: bool) -> list[FailedStep]:
        """Return the whole log as one failed step if the job's status or its last lines indicate a failure."""
        if self._job_end:
            return [] if self._has_job_passed else [FailedStep(0, self._job_end)]
        ends_with_candidate = any(
            last_line.line_number - (failure.line or 0) < _TAIL_LINE_COUNT for _, failure in self._candidates
        )
        has_failed = (
            has_failed
            or self.expects_job_end
            or self._is_incomplete
            or self._is_interrupted
            or (ends_with_candidate and not self._has_test_run)
        )
        return [FailedStep(0, last_line)] if has_failed or ends_with_error(last_line, strict=self._has_test_run) else []


def _is_truncated(errors: str) -> bool:
    return len(errors) >= MAX_MESSAGE_LENGTH or errors.count("\n") >= MAX_BUILD_ERRORS


def _get_sort_key(failure: Failure) -> tuple[bool, bool, int]:
    return failure.passed_on_retry, failure.kind is FailureKind.OTHER, failure.line or 0
