"""cargo-nextest, which runs each test in a separate process and may retry it."""

import re
from dataclasses import replace

from bot.domain.failure import FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.cargo import parse_rust_failure

_FAILED_STATUS = (
    r"FAIL(?: \+ LEAK)?|LEAK-FAIL|LKFAIL|FL\+LK|XFAIL|TIMEOUT|TMT|ABORT|ABRT|SEGV|SIG ?[A-Z\d]+|\d+/\d+ RETRY"
)
_TIMED_TEST = r" \[ *[\d.]+s\] (?:\([^)]*\) )?(\S+) +(\S.*)"
_OUTPUT_END = compile_regex(
    r" *[A-Z\d][\w/+ -]* \[[ >\d.]+s?\] |[-─]{12}$| *Cancell?ing |error: test run failed|warning: \d+/\d+ tests"
)
_COUNT = compile_regex(r"(\d{1,9}) (?:failed|timed out|exec failed)")


class NextestParser(LogParser):
    name = "nextest"
    uncaptured_output: tuple[str, ...] = ()

    @on_line(r"Starting \d+ tests? across ", r" *Starting \d")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.is_running = True

    @on_line(r" START (\[ +\]|  )", r" *(?:TRY \d+ )?START (?:\[ +\]| {8})")
    def store_uncaptured_output(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Store a test's output, which precedes its result with `--no-capture`."""
        self.uncaptured_output = tuple(cursor.consume_lines(_OUTPUT_END, limit=20_000))

    @on_line(rf"({_FAILED_STATUS}) \[ *[\d.]+s\] ", rf" *(?:TRY \d+ )?({_FAILED_STATUS}){_TIMED_TEST}")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._add_attempt(match, cursor)

    @on_line(r"(TRY \d+ (PASS|LEAK)|FLAKY \d+/\d+) \[", rf" *(?:TRY \d+ (?:PASS|LEAK)|FLAKY \S+){_TIMED_TEST}")
    def record_passed_retry(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.mark_passed_on_retry(f"{match[1]} {match[2]}")

    @on_line(r"Summary \[ *[\d.]+s\] ", r" *Summary \[ *[\d.]+s\] \d+(/\d+)? tests? run: (.*)")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        """End the run after parsing the list of failures, which includes any output that was deferred."""
        self.uncaptured_output = ()
        while (line := "".join(cursor.peek_lines_after(limit=1))) and re.match(
            rf" *[A-Z\d][\w/+ -]*{_TIMED_TEST}", line
        ):
            cursor.consume_lines(limit=1)
            if failure_match := re.match(rf" *(?:TRY \d+ )?({_FAILED_STATUS}){_TIMED_TEST}", line):
                self._add_attempt(failure_match, cursor)
            elif flaky_match := re.match(rf" *FLAKY \S+{_TIMED_TEST}", line):
                self.mark_passed_on_retry(f"{flaky_match[1]} {flaky_match[2]}")
        self.end_run(None if match[1] else sum(map(int, _COUNT.findall(match[2]))))

    def _add_attempt(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a failed attempt. The last attempt that has output replaces the test's earlier ones."""
        test, status = f"{match[2]} {match[3]}", match[1]
        has_output = re.match(
            r" *(?:[-─]{3,} .*(?:STD|OUTPUT)|(?:stdout|stderr|output) [-─])", "".join(cursor.peek_lines_after(limit=2))
        )
        output = cursor.consume_lines(_OUTPUT_END, limit=20_000) if has_output else self.uncaptured_output
        self.uncaptured_output = ()
        if not output and any(failure.test == test for failure in self.failures):
            return
        failure = parse_rust_failure(test, [match[0], *output], cursor.line_number)
        if status in ("TIMEOUT", "TMT"):
            failure = replace(failure, kind=FailureKind.TIMEOUT, error_type="timeout", message="test timed out")
        elif status.startswith(("SIG", "AB", "SEGV")):
            failure = replace(failure, kind=FailureKind.CRASH, error_type=status)
        self.failures = [earlier for earlier in self.failures if earlier.test != test]
        self.add_failure(failure)
