"""GoogleTest."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.traces.cpp import GTEST_ASSERTION_PATTERN, SANITIZER_PATTERN, parse_cpp_trace
from bot.parsing.traces.error_summary import extract_error_summary

_MARKER = compile_regex(r"\[(?: RUN {6}| {7}OK |  FAILED  |  SKIPPED |={10}|-{10})\]")
_FAILED_OR_PASSED = compile_regex(r"\[(?: {7}OK |  FAILED  )\]")
_RUN = compile_regex(r"\[ RUN +\] (\S+)")
_LISTED = compile_regex(r"^\[  FAILED  \] ([\w/]+\.[^\s,]+)(?:,|$)", re.MULTILINE)
_REPORT_END = compile_regex(rf"SUMMARY: |{SANITIZER_PATTERN.pattern}")
_SEED = compile_regex(r"Note: Randomizing .* seed of (\d+)")
_CRASH = r"Segmentation fault|Aborted +\(core dumped|Abort trap|Bus error|Illegal instruction|terminate called"
_CRASH_WEIGHT = 10


class GoogleTestParser(LogParser):
    name = "gtest"
    encloses_nested_runs = True
    fail_fast_pattern = r"gtest_fail_fast|GTEST_FAIL_FAST|--test_runner_fail_fast"
    announced_count = 0
    pending_failure: Failure | None = None  # counts only if the binary never gives this test's result

    @on_line(r"\[==========\] Running \d", r"\[=+\] Running (\d{1,9}) tests? from ")
    def start_run(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.is_running, self.announced_count = True, int(match[1])
        self.seed = next((seed[1] for seed in map(_SEED.match, cursor.peek_lines_before(limit=3)) if seed), None)

    @on_line(r":\d+: Failure\s*$", GTEST_ASSERTION_PATTERN.pattern)
    @on_line(_CRASH, rf"(?:\S+: line \d+: +\d+ +)?(?P<crash>{_CRASH})")
    def record_pending_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        crash = match.groupdict().get("crash")
        if crash or not self.pending_failure:
            lines = [
                *cursor.peek_lines_before(_MARKER, limit=15),
                cursor.text,
                *cursor.peek_lines_after(_MARKER, limit=15),
            ]
            failure = (parse_cpp_trace(lines) or extract_error_summary(lines)).build_failure(
                _find_running_test(cursor), lines, cursor.line_number
            )
            self.pending_failure = replace(failure, kind=FailureKind.CRASH, error_type=crash) if crash else failure

    @on_line(r"(WARNING|ERROR): \w+Sanitizer: ", SANITIZER_PATTERN.pattern)
    def parse_sanitizer_report(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Add a sanitizer's report. The test may still pass, and only the exit code fails the run."""
        lines = [cursor.text, *cursor.peek_lines_after(_REPORT_END, limit=300)]
        failure = replace(_build_failure(_find_running_test(cursor), lines, cursor.line_number), kind=FailureKind.CRASH)
        if failure.test:
            self.add_failure(failure)
        else:
            self.state.add_candidate_error(failure, _CRASH_WEIGHT)
            self.state.mark_incomplete()

    @on_line(r"\[  FAILED  \] .* ms\)", r"(?:.*\S)?\[ +FAILED +\] ([\w/]+\.[^\s,]+)(?:, where .*)? \(\d+ ms\)$")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        lines = [*cursor.peek_lines_before(_MARKER, limit=2000), cursor.text]
        self.add_failure(_build_failure(match[1], lines, cursor.line_number))
        self.pending_failure = None

    @on_line(r"\[==========\] \d+ tests? from .* ran\.", r"\[=+\] (\d{1,9}) tests? from ")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        """End the run. The failure count is derived from the passes, because `--gtest_brief` omits it."""
        summary = "\n".join(cursor.peek_lines_after(re.compile(r"(?!\[ )"), limit=2000))
        other_counts = re.findall(r"^\[ +(?:PASSED|SKIPPED) +\] (\d{1,9}) tests?", summary, re.MULTILINE)
        failed_tests = {failure.test for failure in self.failures}
        for entry in _LISTED.finditer(summary):
            if entry[1] not in failed_tests:
                self.add_failure(Failure(entry[1], excerpt=entry[0], line=cursor.line_number))
        self.pending_failure = None
        has_failure_outside_tests = (
            "SetUpTestSuite or TearDownTestSuite" in summary or "[  FAILED  ] 0 tests" in summary
        )
        is_complete = other_counts and not has_failure_outside_tests and int(match[1]) >= self.announced_count
        self.announced_count = 0
        if self.failures and _ends_with_skips(cursor):
            self.state.mark_interrupted()
        self.end_run(int(match[1]) - sum(map(int, other_counts)) if is_complete else None)

    def finish_run(self) -> None:
        failed_tests = {failure.test for failure in self.failures}
        if self.pending_failure and self.pending_failure.test not in (None, *failed_tests):
            self.failures.append(self.pending_failure)
        self.pending_failure = None
        super().finish_run()


def _ends_with_skips(cursor: LineCursor) -> bool:
    """Return whether all tests after the last failure were skipped, which is how fail-fast ends a run."""
    lines = cursor.peek_lines_before(_FAILED_OR_PASSED, limit=1000)
    if not any(line.startswith("[  SKIPPED ]") for line in lines):
        return False
    return not cursor.peek_lines_before(limit=len(lines) + 1)[0].startswith("[       OK ]")


def find_unfinished_gtest(lines: Sequence[str]) -> tuple[str, int] | None:
    """Return the last test that started and has no result, and the index of its first output line."""
    index = next((index for index in reversed(range(len(lines))) if _MARKER.search(lines[index])), None)
    run_marker = index is not None and _RUN.search(lines[index])
    return (run_marker[1], (index or 0) + 1) if run_marker else None


def _find_running_test(cursor: LineCursor) -> str | None:
    unfinished_test = find_unfinished_gtest(
        cursor.peek_lines_before(limit=len(cursor.peek_lines_before(_MARKER, limit=1000)) + 1)
    )
    return unfinished_test[0] if unfinished_test else None


def _build_failure(test: str | None, lines: list[str], line_number: int) -> Failure:
    trace = parse_cpp_trace(lines) or extract_error_summary(lines[:-1])
    return trace.build_failure(test, lines, line_number, trace.frames[0].path if trace.frames else None)
