"""Gradle's test tasks, with the retry and test-logger plugins."""

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby
from textwrap import dedent

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.maven_names import NO_LABEL_PATTERN
from bot.parsing.state import ParseState
from bot.parsing.traces.chains import build_test_method_failure
from bot.parsing.traces.java import parse_java_error, parse_java_trace

_CLASS = r"(?:[a-z][\w$]*\.)+[A-Z][\w$]*"
_OUTCOME = compile_regex(
    rf"{NO_LABEL_PATTERN}((?![>\s])(?:(?!::).)+? > .+|{_CLASS}[. ].+) (PASSED|FAILED)(?: \([\d.ms ]+\))?$"
)
_TOTALS = compile_regex(r"\d+ tests? completed, (\d{1,9}) failed")
_UNINDENTED = compile_regex(r"\S")
_LOGGER_END = compile_regex(r"\S| +Test .* (?:PASSED|FAILED|SKIPPED)")
_METHOD = compile_regex(r"[\w$]+(?:[(\[].*)?")
_JUNIT_HEADING = compile_regex(r"(?:\w+\.)*(\w+) > \w+(?:\(\))? FAILED")
_MIN_RETRY_ROUNDS = 3  # Two failures of one name may be classes of the same simple name.


class GradleParser(LogParser):
    """Parses a whole build as one run, because its tasks run in parallel and their output is interleaved."""

    name = "gradle"
    fail_fast_pattern = r"gradle.* --fail-fast"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self.reported_failure_count = 0
        self.recovered_tests: set[str] = set()
        self.continues_after_failure = False

    @on_line(r"gradle.* --continue")
    def record_continue_option(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.continues_after_failure = True

    @on_line(r"( > |\.[A-Z]).* FAILED( \([\d.ms ]+\))?\s*$", _OUTCOME.pattern)
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a failed test. A line of stderr may separate it from its exception."""
        lines = cursor.consume_lines(_UNINDENTED) or [
            line for line in cursor.peek_lines_after(limit=3) if line.startswith("    ")
        ]
        trace = parse_java_error(dedent("\n".join(lines)).split("\n"))
        if trace.error_type or trace.depth or re.match(r"[\w.$]+ > ", match[1]):
            self.add_failure(
                build_test_method_failure(
                    trace, _normalize_test_name(match[1]), [cursor.text, *lines], cursor.line_number
                )
            )

    @on_line(r"  Test .* FAILED( \([\d.ms ]+\))?\s*$", r" +Test (.+) FAILED")
    def parse_test_logger_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        suite = [line for line in cursor.peek_lines_before() if re.fullmatch(_CLASS, line)][-1:]
        if parse_java_trace(cursor.peek_lines_after(_LOGGER_END)):
            lines = dedent("\n".join(cursor.consume_lines(_LOGGER_END))).split("\n")
            self.add_failure(
                build_test_method_failure(
                    parse_java_error(lines), ".".join([*suite, match[1]]), [cursor.text, *lines], cursor.line_number
                )
            )

    @on_line(r" tests? completed, \d+ failed", _TOTALS.pattern)
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a task's failure count, and record the retries that passed, which directly precede it."""
        self.reported_failure_count += int(match[1])
        previous_lines = cursor.peek_lines_before(_TOTALS, limit=500)
        outcomes = (outcome for line in previous_lines if "ED" in line and (outcome := _OUTCOME.match(line)))
        last_outcomes = {_normalize_test_name(outcome[1]): outcome[2] for outcome in outcomes}
        if len(self.failures) == self.reported_failure_count == int(match[1]):  # All failures so far are this task's.
            self.recovered_tests |= _list_tests_dropped_from_retries(self.failures)
        self.recovered_tests |= {test for test, outcome in last_outcomes.items() if outcome == "PASSED"}

    @on_line(r"\* What went wrong:", r"\* What went wrong:")
    def parse_build_error(self, _: re.Match[str], cursor: LineCursor) -> None:
        if not any("There were failing tests" in line for line in cursor.peek_lines_after(re.compile(r"\* "), limit=6)):
            self.state.mark_interrupted()

    @on_line(r"Executor \d+' finished with non-zero", r".*(Process 'Gradle Test Executor \d+' finished .*)")
    def record_crash(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.add_failure(
            Failure(None, FailureKind.CRASH, self.name, message=match[1], excerpt=cursor.text, line=cursor.line_number)
        )

    @on_line(r"BUILD (FAILED|SUCCESSFUL)", r"BUILD (?:(FAILED)|SUCCESSFUL)")
    def end_build(self, match: re.Match[str], cursor: LineCursor) -> None:
        if self.failures or self.reported_failure_count:
            count_matches = self.reported_failure_count == len(self.failures)
            self.failures = [replace(failure, halting=not self.continues_after_failure) for failure in self.failures]
            self._mark_recovered_tests(has_build_failed=bool(match[1]))
            self.end_run(sum(not failure.passed_on_retry for failure in self.failures) if count_matches else None)
        self.reported_failure_count, self.recovered_tests = 0, set()

    def finish_run(self) -> None:
        if self.failures or self.reported_failure_count:
            self.end_run(None)

    def _mark_recovered_tests(self, has_build_failed: bool) -> None:
        """Mark the tests that passed on retry.

        Tests may share a name, so a failed build counts as retrying only if each remaining test failed repeatedly.
        """
        failure_counts = Counter(failure.test for failure in self.failures if failure.test not in self.recovered_tests)
        if not has_build_failed or min(failure_counts.values(), default=0) > 1:
            for test in self.recovered_tests & {failure.test for failure in self.failures}:
                self.mark_passed_on_retry(test)


def _list_tests_dropped_from_retries(failures: list[Failure]) -> set[str]:
    """Return the tests that passed on retry, given one task's `failures` in order.

    Gradle does not log passes by default, but each retry round repeats all tests that failed in the round before.
    Classes of different packages can share a name, so a repeated name alone does not prove a round.
    """
    failed_tests = [failure.test or "" for failure in failures]
    failure_counts = Counter(failed_tests)
    round_count = max(failure_counts.values(), default=0)
    persistent_tests = {test for test, count in failure_counts.items() if count == round_count}
    if round_count < 2 or len(set(failed_tests[: len(failure_counts)])) < len(failure_counts):
        return set()  # The first round has every test once.
    consecutive_tests = Counter(test for test, _ in groupby(failed_tests))
    is_interleaved = round_count >= _MIN_RETRY_ROUNDS and any(consecutive_tests[test] > 1 for test in persistent_tests)
    is_retried = is_interleaved or all(_is_one_method([f for f in failures if f.test == t]) for t in persistent_tests)
    return failure_counts.keys() - persistent_tests if is_retried else set()


def _is_one_method(failures: list[Failure]) -> bool:
    """Return whether all `failures` are of one JUnit method: they have the same lines in its class's own file.

    TestNG, whose headings include the suite, repeats a method for `invocationCount`.
    """
    heading = _JUNIT_HEADING.match(failures[0].excerpt)
    locations = {tuple(re.findall(rf"\b{heading[1]}\.\w+:\d+", f.excerpt)) if heading else () for f in failures}
    return len(locations) == 1 and () not in locations


def _normalize_test_name(path: str) -> str:
    """Return `Class.method` as `--tests` takes it, without TestNG's suites. Display names keep their `>`."""
    parts = path.split(" > ")
    classes = [index for index, part in enumerate(parts) if re.fullmatch(rf"{_CLASS}(?:\.{_METHOD.pattern})?", part)]
    parts = parts[classes[0] if classes else 0 :]
    return ".".join(parts) if len(parts) == 2 and _METHOD.fullmatch(parts[1]) else " > ".join(parts)
