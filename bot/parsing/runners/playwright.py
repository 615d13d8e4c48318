"""Playwright Test: the list, line, dot and github reporters."""

import re
from collections.abc import Iterator
from dataclasses import replace

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser
from bot.parsing.runners.indentation import consume_indented_lines
from bot.parsing.state import ParseState
from bot.parsing.traces.javascript import parse_javascript_error, starts_with_error_type

_TEST = r"(?P<project>\[.*?\] › )?(?P<file>[^›]+?\.\w+):\d+:\d+(?P<titles> › .*)"
_LISTED = compile_regex(rf"\s*+{_TEST}")
_COUNT = compile_regex(r"\s*(\d{1,9}) (failed|flaky|interrupted|skipped|did not run|passed|errors? w\w+ not a part)\b")
_NOT_SUMMARY = compile_regex(rf"(?!{_COUNT.pattern}|\s*+(?:\[.*?\] › )?[^›]+:\d+:\d+ › )")
_END = compile_regex(r"\s*\d+(?:\) | (?:failed|flaky|passed))")
_RETRY = compile_regex(r"\n *Retry #\d+ [─=-]*\n")
_ATTACHMENT = compile_regex(r"\n *(?:attachment #\d|Error Context: )")


class PlaywrightParser(CountingParser):
    """Stores the errors until the summary, which alone distinguishes a failed test from a flaky one."""

    name = "playwright"
    repeats_headings = True

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._errors: dict[str, list[Failure]] = {}  # kept past the summary, which each reporter prints
        self._has_summary = False

    @on_line(r"Running \d+ tests? using \d+ worker", r"Running \d")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.is_running = True

    @on_line(r"Testing stopped early after |Timed out waiting \S+ for the .* to run", r"\s*T")
    def record_early_stop(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Mark the run as stopped early. Older versions count the remaining tests as skipped."""
        self.state.mark_interrupted()

    @on_line(r"\d\) .*:\d+:\d+ › ", rf"\s*\d+\) {_TEST}")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        attempts = _RETRY.split("\n".join(["", *consume_indented_lines(cursor, _END)]))
        errors = self._errors.setdefault(_build_test_name(match), [])
        for failure in (_parse_attempt(match, attempt, cursor) for attempt in attempts if attempt.strip()):
            if all(
                (failure.headline, failure.statement) != (previous.headline, previous.statement) for previous in errors
            ):
                self.state.reserve_failure_slot()
                errors.append(failure)

    @on_line(r"\d (failed|flaky|interrupted|did not run)\s*$|\d passed \(\d", r" {0,2}\d+ (?:\w+|did not run)(?:$| \()")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        if not (self.is_running or self._errors or any(map(_LISTED.match, cursor.peek_lines_after(limit=1)))):
            return
        counts: dict[str, int] = {}
        for outcome, failure in self._parse_summary_entries(
            [cursor.text, *cursor.consume_lines(_NOT_SUMMARY)], counts, cursor.line_number
        ):
            if outcome == "failed":
                self.failures.append(failure)
            elif outcome == "flaky":
                self.add_retried_attempt(failure)
        if counts.keys() - {"failed", "flaky", "skipped", "passed"}:
            self.state.mark_incomplete()
        self._has_summary = True
        self.end_run_with_test_count(counts.get("failed", 0))

    def _parse_summary_entries(
        self, lines: list[str], counts: dict[str, int], line_number: int
    ) -> Iterator[tuple[str, Failure]]:
        outcome = ""
        for line in lines:
            if count := _COUNT.match(line):
                outcome, counts[count[2]] = count[2], int(count[1])
            elif entry := _LISTED.match(line):
                name_only_failure = Failure(_build_test_name(entry), file=entry["file"], excerpt=line, line=line_number)
                yield from (
                    (outcome, replace(error, test=name_only_failure.test))
                    for error in self._get_errors(_build_test_name(entry)) or [name_only_failure]
                )

    def _get_errors(self, test: str) -> list[Failure]:
        """Return the errors of `test`. An error's heading may append the name of the failed step."""
        steps = (errors for heading, errors in self._errors.items() if heading.startswith(f"{test} › "))
        return self._errors.get(test) or [error for errors in steps for error in errors]

    def finish_run(self) -> None:
        if not self._has_summary:
            self.failures = [error for errors in self._errors.values() for error in errors]
        self._errors, self._has_summary = {}, False
        super().finish_run()


def _build_test_name(match: re.Match[str]) -> str:
    """Return the test's name without its line number, which changes with edits."""
    return f"{match['project'] or ''}{match['file']}{match['titles'].rstrip(' ─=')}"


def _parse_attempt(heading: re.Match[str], attempt: str, cursor: LineCursor) -> Failure:
    """Parse one `attempt`. After a test timeout, use the more specific error of the pending operation."""
    lines = [cursor.text, *_ATTACHMENT.split(attempt)[0].split("\n")]
    start = next((index for index, line in enumerate(lines) if starts_with_error_type(line)), 1)
    is_timeout = "timeout of " in attempt.strip().partition("\n")[0].lower()
    return parse_javascript_error(lines, start if is_timeout else 1).build_failure(
        _build_test_name(heading), lines, cursor.line_number, heading["file"]
    )
