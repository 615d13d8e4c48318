"""Mocha, and the tools that use its reporters, such as Cypress and Hardhat."""

import re
from itertools import takewhile

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser
from bot.parsing.runners.indentation import measure_indent
from bot.parsing.traces.javascript import (
    find_javascript_test_file,
    is_javascript_frame,
    parse_javascript_error,
    starts_with_error_type,
)

_NUMBERED = compile_regex(r" {0,2}\d+\) ")
_NO_TITLE = compile_regex(r"\s*(?:$|[✓✔√-] |\d+\) |Failure/Error|Message:$)")
_FAILING = compile_regex(r"\s*(?:(\d{1,9}) failing$|✖ (\d{1,9}) of \d+ tests? failed)")
_MAX_SUITE_DEPTH = 15


class MochaParser(CountingParser):
    name = "mocha"
    fail_fast_pattern = r"mocha (.* )?(-b|--bail)\b"
    reported_failure_count = 0  # The count comes before the list.
    spec: str | None = None
    spec_failure_count = 0

    @on_line(r"\d passing \(\d", r"\s*\d+ passing \(\d+\w+\)$")
    def parse_passing_count(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.reported_failure_count = 0
        following_lines = cursor.peek_lines_after(limit=4)
        if all(
            line.endswith(" pending") for line in following_lines
        ):  # The log stops before it says whether any failed.
            self.state.mark_interrupted()
        elif not any(map(_FAILING.match, following_lines)):
            self.end_run_with_test_count(0)

    @on_line(r"\d failing\s*$|✖ \d+ of \d+ tests? failed", _FAILING.pattern)
    def parse_failing_count(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.reported_failure_count = int(match[1] or match[2])
        self.is_running = self.reported_failure_count > 0

    @on_line(r"(^|  )\d+\) ", r" {0,2}(\d{1,9})\) (.*)")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        is_next = self.is_running and int(match[1]) == len(self.failures) + 1
        titles = _peek_title_lines(cursor)
        if titles is None or not (is_next or (not self.is_running and _is_followed_by_error(cursor, len(titles)))):
            return
        lines = [
            cursor.text,
            *cursor.consume_lines(limit=len(titles)),
            *_trim_error_lines(cursor.peek_lines_after(_NUMBERED, limit=500)),
        ]
        trace = parse_javascript_error(lines, len(titles) + 1)
        test = " ".join(title.strip() for title in (match[2], *titles)).strip().removesuffix(":")
        self._add_test_failure(
            trace.build_failure(test, lines, cursor.line_number, self.spec or find_javascript_test_file(trace))
        )

    def _add_test_failure(self, failure: Failure) -> None:
        self.add_failure(failure)
        self.spec_failure_count += 1
        if self.is_running and len(self.failures) == self.reported_failure_count:
            self.end_run_with_test_count(self.reported_failure_count)

    @on_line(r"Running: .*\(\d+ of \d+\)", r"\s*Running: +(\S+)")
    def start_cypress_spec(self, match: re.Match[str], cursor: LineCursor) -> None:
        if self.spec:  # The previous spec printed no results.
            self.state.mark_interrupted()
        self.spec, self.spec_failure_count = match[1], 0

    @on_line(r"skipped because the run has been canceled", r"\s*This spec")
    @on_line(r"│ Skipped: +[1-9]", r"\s*│ Skipped")
    @on_line(r"  SKIPPED ", r"\s*│ - .* SKIPPED ")
    def record_unrun_cypress_tests(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Mark the run as stopped early. Cypress counts an intentional skip as pending, not as skipped."""
        self.state.mark_interrupted()

    @on_line(r"\(Attempt \d+ of \d+\) ", r"\s*(?:✖ ?)?\(Attempt \d+ of \d+\) (.+?)(?: \(\d+ms\))?$")
    def parse_cypress_attempt(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.add_retried_attempt(Failure(match[1], file=self.spec, excerpt=cursor.text, line=cursor.line_number))

    @on_line(r"│ Failing: +\d", r"\s*│ Failing: +(\d{1,9})")
    def end_cypress_spec(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Check the spec's failure count. A browser crash counts as a failure but is not listed."""
        if int(match[1]) > self.spec_failure_count:
            self.state.mark_incomplete()
        self.spec = None


def _peek_title_lines(cursor: LineCursor) -> list[str] | None:
    """Return the remaining lines of a test's name: since Mocha 4 one per level, with a colon after the last."""
    lines = [cursor.text, *cursor.peek_lines_after(_NO_TITLE, limit=_MAX_SUITE_DEPTH)]
    for index, line in enumerate(lines):
        is_continued = (
            index + 1 < len(lines) and measure_indent(lines[index + 1]) == measure_indent(cursor.text) + 5 + 2 * index
        )
        if line.endswith(":") and not is_continued:
            return lines[1 : index + 1]
    return None


def _is_followed_by_error(cursor: LineCursor, title_count: int) -> bool:
    """Return whether an error follows, which distinguishes a pasted failure from other numbered lists."""
    body = [line for line in cursor.peek_lines_after(_NUMBERED, limit=title_count + 30)[title_count:] if line]
    if not body or not starts_with_error_type(body[0]):
        return False
    is_aligned = measure_indent(body[0]) == measure_indent(cursor.text) + 3
    return title_count > 0 or is_aligned or any(map(is_javascript_frame, body))


def _trim_error_lines(lines: list[str]) -> list[str]:
    """Cut `lines` at a run of blank lines or the end of the stack trace. The last error has no end marker."""
    lines = "\n".join(lines).partition("\n\n\n\n")[0].split("\n")
    stack_index = next((index for index, line in enumerate(lines) if is_javascript_frame(line)), len(lines))
    return [
        *lines[:stack_index],
        *takewhile(lambda line: line.startswith(" ") or is_javascript_frame(line), lines[stack_index:]),
    ]
