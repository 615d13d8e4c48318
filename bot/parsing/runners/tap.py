"""The Test Anything Protocol: node:test, tape, node-tap, Mocha, QUnit, Bats and Node.js's own runner."""

import re
from dataclasses import replace

from bot.domain.failure import Failure
from bot.parsing.cursor import LOOKAHEAD_BYTES, LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.indentation import measure_indent, prefix_subtest_titles
from bot.parsing.runners.tap_diagnostics import build_tap_trace, parse_tap_diagnostics
from bot.parsing.state import ParseState
from bot.parsing.traces.javascript import find_javascript_test_file
from bot.parsing.traces.parser import parse_trace

_RESULT = (
    r"\s*not ok (\d{1,9}) (?:- )?(?!.*(?<!\\)# *(?i:todo|skip))(.+?)(?: # (?:time=|in ).*| in \d+m?s(?:ec)?| \{)?$"
)
_YAML_END = compile_regex(r"\s*(?:not )?ok \d|\S+ completed with exit")
_COMMENTS_END = compile_regex(r"\s*(?:(?:not )?ok \d|1\.\.\d|# (?:Subtest|tests \d))|[^\s#]")
_EARLY_EXIT = compile_regex(r"test exited without ending|plan != count|test unfinished|test count\(|timeout!$")
_PROVE_RESULT = compile_regex(r"(?!\s|-+$|.*\(Wstat: |Files=)")
_PROVE_FAILURE_COUNT = compile_regex(r"\(Wstat: (?!0 Tests: \d+ Failed: 0).* Failed: (\d{1,9})\)")
_FIRST_RESULT = compile_regex(r"(?:not )?ok 1\b|# Subtest")


class TapParser(LogParser):
    name = "tap"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._reset_run()

    def _reset_run(self) -> None:
        self._titles: list[tuple[int, str]] = []  # one for each failure
        self._result_lines: set[str] = set()
        self._not_ok_count = self._top_level_not_ok_count = self._planned_count = 0
        self._has_reached_end = False

    @on_line(r"TAP version 1\d", r"TAP version")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()

    @on_line(r"1\.\.\d+\s*$", r"1\.\.(\d{1,9})$")
    def parse_plan(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record the plan, which either precedes or follows all results."""
        if any(map(_FIRST_RESULT.match, cursor.peek_lines_after(limit=1))):
            self.finish_run()
            self._planned_count = int(match[1])
        else:
            self._has_reached_end = bool(self.failures)

    @on_line(r"not ok \d", _RESULT)
    @on_line(r"not ok \d+\s*$", r"\s*not ok (\d{1,9})()$")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        title, indent = match[2].replace("\\#", "#") or f"test {match[1]}", measure_indent(cursor.text)
        if self._planned_count and not indent and cursor.text in self._result_lines:  # A later step quotes the result.
            return
        self._result_lines.add(cursor.text)
        if self._planned_count:  # Looking for the last result is far quicker than stopping at every one.
            self._has_reached_end = (
                cursor.window.find(b"ok %d " % self._planned_count, cursor.start, cursor.start + LOOKAHEAD_BYTES) >= 0
            )
        failure, fields = _consume_failure(title, cursor)
        if _EARLY_EXIT.match(title):
            self.state.mark_interrupted()
        self._not_ok_count += fields.get("type") != "suite"
        self._top_level_not_ok_count += not indent
        is_parent = prefix_subtest_titles(self._titles, indent, title)
        if not is_parent or ("error" in fields and fields.get("failureType") != "subtestsFailed"):
            self.add_failure(failure)
            self._titles.append((indent, failure.test or title))

    @on_line(r"Test Summary Report", r"Test Summary Report$")
    def check_prove_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Check that prove's failed files have a valid plan and only the failed tests that were parsed."""
        if not self._not_ok_count:  # Without a failure in the TAP stream, `ProveParser` checks the summary.
            return
        lines = cursor.peek_lines_after(_PROVE_RESULT)
        summary = "\n".join(lines)
        failure_counts = list(map(int, _PROVE_FAILURE_COUNT.findall(summary)))
        if 0 in failure_counts or "Parse errors: " in summary or sum(failure_counts) != self._top_level_not_ok_count:
            self.state.mark_interrupted()
        if self.failures:  # The closing "Result: FAIL" only repeats them.
            cursor.consume_lines(limit=len(lines) + 1)

    @on_line(r"Bail out!", r"\s*Bail out!")
    @on_line(r"# Looks like (you planned|your test exited)|# bats warning: Executed \d", r"\s*# ")
    def record_early_stop(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_incomplete()

    @on_line(r"# (fail +\d+|ok)\s*$", r"# (?:fail +(\d{1,9})|ok)$")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        cancelled = re.match(r"# cancelled (\d{1,9})", "".join(cursor.peek_lines_after(limit=1)))
        if cancelled and any(indent for indent, _ in self._titles):  # node:test exited before a parent test ended.
            self.state.mark_interrupted()
        self._end_stream(self._not_ok_count == int(match[1] or 0) + int(cancelled[1] if cancelled else 0))

    def finish_run(self) -> None:
        """End a run that has no summary. It is complete if its last planned test has a result."""
        if self.failures:
            self._end_stream(self._has_reached_end)
        self._reset_run()

    def _end_stream(self, count_matches: bool) -> None:
        titled_failures = zip(self.failures, self._titles, strict=False)
        self.failures = [replace(failure, test=failure.test and title) for failure, (_, title) in titled_failures]
        self.end_run(len(self.failures) if count_matches else None)
        self._reset_run()


def _consume_failure(title: str, cursor: LineCursor) -> tuple[Failure, dict[str, str]]:
    next_line = "".join(cursor.peek_lines_after(limit=1))
    if next_line.strip() != "---":
        lines = [cursor.text, *cursor.consume_lines(_COMMENTS_END, limit=200)]
        trace = parse_trace(["", *(re.sub(r"^\s*# ?", "", line) for line in lines[1:])])
        return trace.build_failure(title, lines, cursor.line_number, find_javascript_test_file(trace)), {}
    lines = [
        cursor.text,
        *cursor.consume_lines(re.compile(rf" {{0,{measure_indent(next_line)}}}\.\.\.$|{_YAML_END.pattern}")),
    ]
    fields = parse_tap_diagnostics(lines[2:])
    trace = build_tap_trace(fields)
    headline = trace.message.partition("\n")[0]
    trace = replace(trace, error_index=next((index for index, line in enumerate(lines) if headline in line), 0))
    file = fields.get("location", "").rsplit(":", 2)[0] or find_javascript_test_file(trace)
    return trace.build_failure(_build_test_name(title, fields, cursor), lines, cursor.line_number, file), fields


def _build_test_name(title: str, fields: dict[str, str], cursor: LineCursor) -> str | None:
    if "exitCode" in fields:  # a test file's whole process
        return None
    if "operator" in fields and "failureType" not in fields:  # tape names the test in a comment above its assertions
        return next(
            (f"{line[2:]} > {title}" for line in reversed(cursor.peek_lines_before()) if line.startswith("# ")), title
        )
    return title
