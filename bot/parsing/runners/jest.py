"""Jest."""

import re
from dataclasses import replace

from bot.domain.failure import MAX_EXCERPT_LINES, Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser, sum_summary_counts
from bot.parsing.runners.indentation import consume_indented_lines
from bot.parsing.runners.jest_light import parse_light_runner_failures
from bot.parsing.traces.javascript import (
    find_javascript_test_file,
    get_first_error_index,
    is_javascript_frame,
    parse_javascript_error,
)

_NOTICE = r"Console$|(?:Validation|Deprecation) (?:Warning|Error)|Multiple configs"
_END = compile_regex(r"\s*(?:● |(?:PASS|FAIL) |Test Suites: |Summary of all|LOGGING RETRY|RETRY \d)")
_UNINDENTED = compile_regex(r" {0,3}\S")
_BUILD_ERROR = compile_regex(r"SyntaxError|Cannot find module|unexpected token|\bTS\d{4,5}\b")


class JestParser(CountingParser):
    name = "jest"
    repeats_headings = True
    file: str | None = None
    printed_tests: frozenset[tuple[str | None, str | None]] = frozenset()  # before the summary, which repeats them

    @on_line(r"FAIL .*\.[cm]?[jt]sx?( \(.*\))?\s*$", r" ?FAIL ++(?:[^>]* )?(\S+\.[cm]?[jt]sx?)(?: \(.*\))?$")
    def record_failed_file(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.file = match[1]
        if failures := parse_light_runner_failures(cursor, self.file):
            for failure in failures:
                if (failure.file, failure.test) not in self.printed_tests:
                    self.add_failure(failure)
        elif cursor.peek_lines_after(re.compile(r"\s|$"), limit=1):  # Other runners have their own error formats.
            lines = [cursor.text, *cursor.peek_lines_after(_END, limit=MAX_EXCERPT_LINES)]
            trace = parse_javascript_error(lines, get_first_error_index(lines))
            self.state.add_candidate_error(trace.build_failure(None, lines, cursor.line_number, self.file))

    @on_line(r"Errors thrown in ", r"(?:::group::)?Errors thrown in (\S+)$")
    def record_grouped_file(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record the file whose errors the github-actions reporter prints next."""
        self.file = match[1]

    @on_line(r"● \S", rf" {{0,2}}● (?!{_NOTICE})(\S.*)")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if not self._is_failure_heading(match[1], cursor):
            return
        lines = [cursor.text, *consume_indented_lines(cursor, _END)]
        trace = parse_javascript_error(lines, 1)
        test = None if match[1] == "Test suite failed to run" else match[1]
        failure = trace.build_failure(test, lines, cursor.line_number, self.file or find_javascript_test_file(trace))
        if (failure.file, failure.test) not in self.printed_tests:
            self.add_failure(failure if test else classify_load_failure(failure))

    def _is_failure_heading(self, title: str, cursor: LineCursor) -> bool:
        """Return whether a bullet is Jest's. Other programs print bullets too, and a paste may lack the file."""
        if self.file and cursor.text.startswith(" "):
            return True
        return " › " in title or any(map(is_javascript_frame, cursor.peek_lines_after(_END, limit=MAX_EXCERPT_LINES)))

    @on_line(r"LOGGING RETRY ERRORS ", r" ?LOGGING RETRY ERRORS +(.+)")
    def parse_retried_attempt(self, match: re.Match[str], cursor: LineCursor) -> None:
        lines = [cursor.text, *cursor.consume_lines(limit=1), *cursor.consume_lines(_UNINDENTED)]
        trace = parse_javascript_error(lines, 2)
        self.add_retried_attempt(
            trace.build_failure(match[1], lines, cursor.line_number, find_javascript_test_file(trace))
        )

    @on_line(r"Summary of all failing tests", r"Summary")
    def start_failure_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.printed_tests = frozenset((failure.file, failure.test) for failure in self.failures)

    @on_line(r"Tests: +(\d+ \w+, )*\d+ total", r"Tests: +(.*total)$")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        previous_text = "\n".join(cursor.peek_lines_before(limit=3))
        if seed := re.search(r"^Seed: +(-?\d+)", previous_text, re.MULTILINE):
            self.seed = seed[1]
        if (suites := re.search(r"Test Suites: (.*)", previous_text)) and not self._are_suites_accounted_for(suites[1]):
            self.state.mark_incomplete()
        self.file, self.printed_tests = None, frozenset()
        self.end_run_with_test_count(sum_summary_counts("failed", match[1]))

    def _are_suites_accounted_for(self, suites: str) -> bool:
        """Return whether every file ran, and every failed file has a parsed failure."""
        failed_files = {failure.file for failure in self.failures}
        have_all_run = sum_summary_counts("failed|passed|skipped", suites) >= sum_summary_counts("total", suites)
        return have_all_run and len(failed_files) >= sum_summary_counts("failed", suites)

    @on_line(r"coverage threshold for .* not met", r"Jest: ")
    @on_line(r"does not meet .*threshold", r"ERROR: Coverage for ")
    def record_coverage_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Record a coverage threshold of Jest, Vitest or nyc, which fails the step whatever the tests did."""
        self.state.add_candidate_error(
            Failure(kind=FailureKind.OTHER, message=cursor.text, excerpt=cursor.text, line=cursor.line_number)
        )
        self.state.mark_incomplete()


def classify_load_failure(failure: Failure) -> Failure:
    """Return the `failure` of a test file, as a build error if the file could not be compiled or imported."""
    return replace(failure, kind=FailureKind.BUILD) if _BUILD_ERROR.search(failure.headline) else failure
