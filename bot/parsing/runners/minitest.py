"""minitest, with Rails' reporter, minitest-reporters and minitest-retry; and test-unit, which has its summary."""

import re
from dataclasses import replace

from bot.domain.failure import Failure, Frame
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser, sum_summary_counts
from bot.parsing.traces.ruby import parse_ruby_error
from bot.parsing.traces.trace import Trace

_NAME = compile_regex(
    r"(?P<test>(?>[A-Z:].*?#test|.+?#test_\d{4}_).*?|test\w*\([\w:]+\))(?: \[(?P<file>[^\[]+):\d+\]:?|:)$"
)
_END = compile_regex(
    r"\s*(?:\d+\) )?(?:Failure|Error|Skipped):$|(?:bin/)?rails test |\d+ (?:runs|tests), |Finished in |={70}|[.SEF]+$"
    r"|.*(?:FAIL|ERROR|SKIP)(?:\[| \S+#)|.* (?:PASS|FAIL|ERROR|SKIP) \([\d.]+s\)$"
    r"|\s*\d+/\d+: \[|(?:Error: )?Process completed"
)
_SOURCE_LINE = compile_regex(r" +(=> +)?\d+:(?: (.*))?$")
_SUITE = compile_regex(r"[A-Z][\w:]*$")


class MinitestParser(CountingParser):
    name = "minitest"

    @on_line(r"Run options: .*--seed|Started with run options ", r"(?:Run|Started with run) options.*--seed[ =](\d+)")
    def record_seed(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.seed = match[1]

    @on_line(r"(Failure|Error):\s*$", r"\s*(?:\d+\) )?(?:Failure|Error):$")
    def parse_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        if name_match := _NAME.match("".join(cursor.peek_lines_after(limit=1)).strip()):
            self._add_test_failure(
                name_match["test"], [cursor.text, *cursor.consume_lines(limit=1)], cursor, name_match["file"]
            )

    @on_line(r"(FAIL|ERROR)\[\"test", r'.*?(?:FAIL|ERROR)\["(test.*?)", (?:#<.*@name=")?([\w:]+)')
    def parse_progress_reporter_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._add_test_failure(f"{match[2]}#{match[1]}", [cursor.text, *cursor.consume_lines(limit=1)], cursor)

    @on_line(r"(FAIL|ERROR) \S+#test.* \([\d.]+s\)", r"[^#]*?(?:FAIL|ERROR) ([^\s#]+#test.*) \([\d.]+s\)$")
    @on_line(r"(Failure|Error): test.*\([\w:]+\)", r"(?:Failure|Error): (test.*?\([A-Z][\w:]*\))(?::|$)")
    def parse_single_line_heading(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._add_test_failure(match[1], [match[0]], cursor, message=cursor.text[match.end() :].strip())

    @on_line(r" (FAIL|ERROR) \(\d+\.\d\ds\)", r"  (test(?:.*?\S)?) +(?:FAIL|ERROR) \([\d.]+s\)$")
    def parse_spec_reporter_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        suite = next(filter(_SUITE.match, reversed(cursor.peek_lines_before(limit=500))), None)
        self._add_test_failure(f"{suite}#{match[1]}" if suite else match[1], [cursor.text], cursor)

    def _add_test_failure(
        self, test: str, heading: list[str], cursor: LineCursor, file: str | None = None, message: str = ""
    ) -> None:
        body = ([message] if message else []) + cursor.consume_lines(_END, limit=500)
        trace = _parse_error(body)
        if file and not trace.frames:
            trace = replace(trace, frames=(Frame(file),))
        file = file or next((frame.path for frame in trace.frames if frame.path.endswith("_test.rb")), None)
        self.add_failure(
            trace.build_failure(test.removeprefix("Minitest::Result#"), heading + body, cursor.line_number, file)
        )

    @on_line(r"\[MinitestRetry\] retry '", r".*\[MinitestRetry\] retry '(.+?)' count: \d+, +msg: (.*)")
    def parse_retried_attempt(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.add_retried_attempt(Failure(match[1], message=match[2], excerpt=cursor.text, line=cursor.line_number))

    @on_line(r"Interrupted\. Exiting", r".*Interrupted")
    def record_interruption(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_incomplete()

    @on_line(r"\d assertions, \d+ failures, ", r"\d+ (?:runs|tests), \d+ assertions, ")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.end_run_with_test_count(sum_summary_counts("failures|errors", cursor.text))


def _parse_error(lines: list[str]) -> Trace:
    """Parse a Ruby error. test-unit quotes the source and prints an assertion's message after it."""
    trace = parse_ruby_error(lines)
    source_lines = [(index, source) for index, line in enumerate(lines) if (source := _SOURCE_LINE.match(line))]
    statement = next((source[2] or "" for _, source in source_lines if source[1]), None)
    if statement is None:
        return trace
    trailing_message = "\n".join(lines[source_lines[-1][0] + 1 :]).partition("\n\n")[0]
    return replace(trace, message=trace.message or trailing_message, statement=statement.strip())
