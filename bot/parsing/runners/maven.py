"""Maven's Surefire and Failsafe, whichever framework they run."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.names import is_same_test, tokenize_test_name
from bot.parsing.runners.maven_names import (
    LOG_LEVEL_PATTERN,
    NO_LABEL_PATTERN,
    parse_surefire_summary,
    qualify_jvm_test_name,
    strip_log_level,
)
from bot.parsing.traces.chains import build_test_method_failure
from bot.parsing.traces.java import parse_java_error

_TOTALS = r"Tests run: \d+, Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: \d+(?:, Flakes: \d+)?$"
_TRACE_END = compile_regex(
    rf"{LOG_LEVEL_PATTERN}(?:Running \S+$|Tests run: |Results ?:|.*Time elapsed: .{{0,40}}<<< )"
    r"|\[(?:INFO|WARNING|ERROR)\]|Error:(?:  |$)"
)
_LIST_END = compile_regex(rf"{LOG_LEVEL_PATTERN}(?:Tests run: \d|(?:Flakes|Flaked tests):|BUILD |-{{20}})")
_TESTS_FAILED = compile_regex("There (?:are|were) test failures|for the individual test results")
_CLASS = compile_regex(r"[\w$.]+")
_CLASS_ONLY = compile_regex(r"(?:[a-z][\w$]*\.)+[A-Z][\w$]*")
_UNPACKAGED_DEPENDENCY = compile_regex(r"on project (\S+): Artifact .*has not been packaged yet")


class MavenParser(LogParser):
    name = "maven"
    fail_fast_pattern = r"skipAfterFailureCount=[1-9]"
    suite = ""
    reported_failure_count: int | None = None  # summed over the finished modules, which may run in parallel
    has_reruns = False
    tested_modules: frozenset[str] = frozenset()

    @on_line(r"surefire[\w.:-]*:test \(.*\) @ ", r".*--- .* @ (\S+) ---")
    def record_tested_module(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.tested_modules |= {match[1]}

    @on_line(r" T E S T S", rf"{LOG_LEVEL_PATTERN} *T E S T S")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.is_running = True

    @on_line(r"<<< (FAILURE|ERROR)!", rf"{LOG_LEVEL_PATTERN}Tests run: \d.*<<< \w+!(?: -+ in (.+))?")
    def record_failed_class(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.suite = match[1] or ""

    @on_line(
        r"<<< (FAILURE|ERROR)!",
        rf"(?!.*Failures: \d+, Errors){NO_LABEL_PATTERN}{LOG_LEVEL_PATTERN}"
        r"(.*?)(?: --)? ?Time elapsed: [^<]{0,40}<<< \w+!",
    )
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        lines = [cursor.text, *cursor.consume_lines(_TRACE_END)]
        test = qualify_jvm_test_name(match[1], self.suite)
        if test == self.suite or _CLASS_ONLY.fullmatch(test):  # The class failed as a whole, as in @BeforeAll.
            self.state.mark_interrupted()
        self.add_failure(
            build_test_method_failure(parse_java_error(lines[1:]), test or None, lines, cursor.line_number)
        )

    @on_line(r"[\]:] +(Failures|Errors):\s*$", rf"(?=.*(?:\[ERROR\]|Error:)){LOG_LEVEL_PATTERN}(?:Failures|Errors):$()")
    @on_line(r"Failed tests:|Tests in error:", rf"{LOG_LEVEL_PATTERN}(?:Failed tests|Tests in error):(.*)")
    def parse_failure_list(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add the listed failures if the log has no stack traces. The list abbreviates names and errors."""
        lines = [match[1], *map(strip_log_level, cursor.consume_lines(_LIST_END))]
        self.has_reruns |= any(line.lstrip().startswith("Run 1: ") for line in lines)
        for index, test, trace in () if self.failures else parse_surefire_summary(lines):
            self.add_failure(trace.build_failure(test, lines[index : index + 5], cursor.line_number + index))

    @on_line(r"Flakes:\s*$|Flaked tests:", rf"{LOG_LEVEL_PATTERN}(?:Flakes|Flaked tests):$")
    def parse_flake_list(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.has_reruns = True
        lines = list(map(strip_log_level, cursor.consume_lines(_LIST_END)))
        for line, following in pairwise(lines):
            if following.lstrip().startswith("Run 1: "):
                self.mark_passed_on_retry(qualify_jvm_test_name(line))
        known_tests = [tokenize_test_name(failure.test) for failure in self.failures if failure.test]
        for index, test, trace in parse_surefire_summary(lines):
            if not any(is_same_test(tokenize_test_name(test), tokens) for tokens in known_tests):
                failure = trace.build_failure(test, lines[index : index + 2], cursor.line_number + index + 1)
                self.add_failure(replace(failure, passed_on_retry=True))

    @on_line(r"Errors: \d+, Skipped: \d+(, Flakes: \d+)?\s*$", LOG_LEVEL_PATTERN + _TOTALS)
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.reported_failure_count = (self.reported_failure_count or 0) + int(match[1]) + int(match[2])
        self.is_running = False
        failed_tests = [failure.test for failure in self.failures if not failure.passed_on_retry]
        # Newer versions count a test once, however many of its attempts or its hooks failed.
        if self.reported_failure_count == len(set(failed_tests)) or (
            self.reported_failure_count == len(failed_tests) and not self.has_reruns
        ):
            self.end_run(len(failed_tests))

    @on_line(r"Crashed tests:", rf"{LOG_LEVEL_PATTERN}Crashed tests:")
    def parse_crashed_tests(self, _: re.Match[str], cursor: LineCursor) -> None:
        previous_lines, following_lines = cursor.peek_lines_before(limit=1), cursor.peek_lines_after(limit=50)
        for test in takewhile(_CLASS.fullmatch, map(strip_log_level, following_lines)):
            message = "\n".join(["The forked VM terminated", *map(strip_log_level, previous_lines)])
            excerpt = "\n".join([*previous_lines, cursor.text, test])
            self.state.add_failure(
                Failure(test, FailureKind.CRASH, self.name, message=message, excerpt=excerpt, line=cursor.line_number)
            )

    @on_line(r"There was a timeout (or other error )?in the fork", r".*(There was a timeout.* in the fork)")
    @on_line(r"The forked VM terminated without", r".*(The forked VM terminated)")
    def record_fork_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_incomplete()
        if "timeout" in match[1]:
            self.state.add_failure(
                Failure(
                    None, FailureKind.TIMEOUT, self.name, message=match[1], excerpt=cursor.text, line=cursor.line_number
                )
            )

    @on_line(r"Failed to execute goal ", rf"{LOG_LEVEL_PATTERN}Failed to execute goal ")
    def record_failed_goal(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Mark the build as stopped early, unless the goal failed because of tests.

        A module that ran its tests and then missed the artifact of a failed module only repeats that failure.
        """
        if (module := _UNPACKAGED_DEPENDENCY.search(cursor.text)) and module[1] in self.tested_modules:
            return
        if not _TESTS_FAILED.search(" ".join([cursor.text, *cursor.peek_lines_after(limit=2)])):
            self.state.mark_interrupted()

    @on_line(r"\.\.\. ?SKIPPED", r"\[INFO\] .* \.+ ?SKIPPED$")
    def record_skipped_module(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Mark the build as stopped early: an earlier failure prevented this module's tests from running."""
        self.state.mark_interrupted()

    def finish_run(self) -> None:
        if self.failures or self.is_running or self.reported_failure_count:
            self.end_run(None)

    def end_run(self, reported_count: int | None) -> None:
        self.reported_failure_count, self.has_reruns = None, False
        super().end_run(reported_count)
