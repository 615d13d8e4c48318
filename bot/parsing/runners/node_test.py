"""The spec reporter of node:test. Its other reporter prints TAP."""

import re
from dataclasses import replace

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.indentation import compile_dedent_pattern, measure_indent, prefix_subtest_titles
from bot.parsing.state import ParseState
from bot.parsing.traces.javascript import find_javascript_test_file, parse_javascript_error, parse_javascript_trace

_RESULT = compile_regex(r"\s*([✖▶⚠]) (\S.*) \([\d.]+ms\)( # .*)?$")
_LOCATION = compile_regex(r"test at (.+):\d+:\d+$")
_FILE = compile_regex(r".+\.[cm]?[jt]s$")
_EARLIER_RESULT = compile_regex(r"\s*[✔✖▶] ")


class NodeTestParser(LogParser):
    """Joins the results under their suites with the errors, which follow the summary and omit the suites."""

    name = "node:test"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._reset_run()

    def _reset_run(self) -> None:
        self._titles: list[tuple[int, str]] = []  # one for each failure
        self._parent_count = 0
        self._reported_count: int | None = None

    @on_line(r"(✖|▶) .* \([\d.]+ms\)\s*$", _RESULT.pattern)
    def parse_result(self, match: re.Match[str], cursor: LineCursor) -> None:
        if self._reported_count is not None:
            self.finish_run()
        indent = measure_indent(cursor.text)
        if prefix_subtest_titles(self._titles, indent, match[2]):
            self._parent_count += 1
        elif match[1] == "✖":
            self.add_failure(
                _consume_failure(match[2], cursor.text, "".join(cursor.peek_lines_before(limit=1)), cursor)
            )
            self._titles.append((indent, match[2]))

    @on_line(r"ℹ fail \d", r"ℹ fail (\d{1,9})")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        if self._reported_count is not None:
            self.finish_run()
        if any(indent for indent, _ in self._titles):  # The process exited before a failed test's parent ended.
            self.state.mark_interrupted()
        cancelled = re.match(r"ℹ cancelled (\d{1,9})", "".join(cursor.peek_lines_after(limit=1)))
        self._reported_count = int(match[1]) + int(cancelled[1] if cancelled else 0)

    @on_line(r"did not finish before its parent", r"\s*'test did not finish")
    def record_cancelled_test(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()

    @on_line(r"✖ failing tests:", r"✖ failing")
    def parse_failure_list(self, _: re.Match[str], cursor: LineCursor) -> None:
        pending_tests = {index: failure.test for index, failure in enumerate(self.failures)}
        while heading := _consume_next_heading(cursor):
            result_match, location = heading
            failure = _consume_failure(result_match[2], result_match[0], location, cursor)
            index = next((index for index, test in pending_tests.items() if test == failure.test), None)
            if result_match[3]:  # a `todo` test
                continue
            if index is None:
                self.add_failure(failure)
                self._titles.append((0, result_match[2]))
            elif pending_tests.pop(index):
                self.failures[index] = failure

    def finish_run(self) -> None:
        """End the run. The summary counts a parent that is a test but not one that is a suite, and both look alike."""
        failure_count, reported_count = len(self.failures), self._reported_count
        titled_failures = zip(self.failures, self._titles, strict=False)
        self.failures = [replace(failure, test=failure.test and title) for failure, (_, title) in titled_failures]
        if failure_count or reported_count is not None:
            count_matches = (
                reported_count is not None and failure_count <= reported_count <= failure_count + self._parent_count
            )
            self.end_run(failure_count if count_matches else None)
        self._reset_run()


def _consume_next_heading(cursor: LineCursor) -> tuple[re.Match[str], str] | None:
    """Consume the next entry's heading, and return it with the location that precedes it."""
    lines = ["", *cursor.peek_lines_after(limit=3)]
    for index, line in enumerate(lines):
        if result_match := _RESULT.match(line):
            cursor.consume_lines(limit=index)
            return result_match, lines[index - 1]
        if line and not _LOCATION.match(line):
            break
    return None


def _consume_failure(title: str, heading: str, previous_line: str, cursor: LineCursor) -> Failure:
    lines = [heading, *cursor.consume_lines(compile_dedent_pattern(measure_indent(heading)))]
    trace = parse_javascript_error(["", *lines[1:]], 1)
    if _FILE.match(title):  # The file's process failed, and printed its error first.
        lines = [*cursor.peek_lines_before(_EARLIER_RESULT, limit=40), *lines]
        return (parse_javascript_trace(lines) or trace).build_failure(None, lines, cursor.line_number, title)
    location = _LOCATION.match(previous_line)
    trace = replace(trace, message=trace.message if trace.error_type else trace.message.strip("'"))
    return trace.build_failure(
        title, lines, cursor.line_number, location[1] if location else find_javascript_test_file(trace)
    )
