"""Karma: the progress, dots, spec and mocha reporters."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser, sum_summary_counts
from bot.parsing.runners.indentation import consume_indented_lines, measure_indent
from bot.parsing.state import ParseState
from bot.parsing.traces.javascript import find_javascript_test_file, parse_javascript_error

_BROWSER = r"[A-Z][\w ]* [\d.]+ \([^)]*\)"
_BROWSER_LINE = compile_regex(_BROWSER)
_UNTABBED = compile_regex(r"(?!\t|$)")
_UNINDENTED = compile_regex(r"\S")
_ENTRY = compile_regex(r"^ +✖ (.+)", re.MULTILINE)
_SUITE = compile_regex(r" +[^\s✓✗✔✖-]")


class KarmaParser(CountingParser):
    """Keeps a failure count for each browser, which may print its count and its failures repeatedly."""

    name = "karma"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._failure_counts: dict[str, int] = {}
        self._reported_tests: set[tuple[str, str]] = set()

    @on_line(r"Karma v[\d.]+ server started")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()

    @on_line(r"\) .* FAILED\s*$", rf"({_BROWSER}) (.+) FAILED$")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._add_test_failure(
            match[1], match[2], [cursor.text, *consume_indented_lines(cursor, _BROWSER_LINE)], cursor.line_number
        )

    @on_line(r"  ✗ ", r" +✗ (.+)")
    def parse_spec_reporter_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if "".join(cursor.peek_lines_after(limit=1)).startswith("\t"):
            test = " ".join(
                [*_list_enclosing_suites(cursor.peek_lines_before(limit=500), measure_indent(cursor.text)), match[1]]
            )
            self._add_test_failure("", test, [cursor.text, *cursor.consume_lines(_UNTABBED)], cursor.line_number)

    @on_line(r"FAILED TESTS:\s*$", r"FAILED TESTS:$")
    def parse_failure_list(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Parse one paragraph per test: the suites not yet printed, the title, the browsers and the error."""
        outline: list[str] = []
        for paragraph in "\n".join(cursor.consume_lines(_UNINDENTED)).split("\n\n"):
            if entry := _ENTRY.search(paragraph):
                outline += paragraph[: entry.start()].split("\n")
                test = " ".join([*_list_enclosing_suites(outline, measure_indent(entry[0])), entry[1]])
                lines = paragraph[entry.start() :].split("\n")
                self._add_test_failure(
                    "", test, [line for line in lines if not re.fullmatch(_BROWSER, line.strip())], cursor.line_number
                )

    def _add_test_failure(self, browser: str, test: str, lines: list[str], line_number: int) -> None:
        if (browser, test) not in self._reported_tests:
            self._reported_tests.add((browser, test))
            trace = parse_javascript_error(lines, 1)
            self.add_failure(trace.build_failure(test, lines, line_number, find_javascript_test_file(trace)))

    @on_line(
        r": Executed \d+ of \d+ .*\((\d+\.\d+|[1-9]\d*) (sec|min)",
        rf"({_BROWSER}): Executed (\d{{1,9}}) of (\d{{1,9}})(.*)",
    )
    def parse_browser_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record the failure count of a finished browser. Its progress lines show a duration of 0."""
        browser, executed_count, total_count, outcome = match.groups()
        skipped_count = sum(map(int, re.findall(r"skipped (\d{1,9})", outcome)))
        self._failure_counts[browser] = sum_summary_counts("FAILED", outcome)
        if (
            "ERROR" in outcome
            or "DISCONNECTED" in outcome
            or (self.failures and int(executed_count) + skipped_count < int(total_count))
        ):
            self.state.mark_incomplete()

    @on_line(r"✖ \d+ tests? failed\s*$", r"✖ \d+ tests? failed")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        if "SUMMARY:" in cursor.peek_lines_before(limit=4):
            self._failure_counts = {"": sum_summary_counts("test", cursor.text)}

    def finish_run(self) -> None:
        if self.failures or self._failure_counts:
            self.end_run_with_test_count(sum(self._failure_counts.values()) if self._failure_counts else None)
        self._failure_counts, self._reported_tests = {}, set()


def _list_enclosing_suites(previous_lines: list[str], indent: int) -> list[str]:
    suites = []
    for line in reversed(previous_lines):
        if measure_indent(line) < indent and _SUITE.match(line):
            suites.append(line.strip())
            indent = measure_indent(line)
    return suites[::-1]
