"""`deno test`."""

import re
from dataclasses import replace
from itertools import pairwise

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import NO_LABEL, BlockParser, consume_block, sum_counts
from bot.parsing.traces.javascript import parse_javascript_error
from bot.parsing.traces.trace import Trace

_HEADING = r"(?:(.+) => (\S+):\d+:\d+|(\S+) \(uncaught error\))$"
_SUMMARY = r"(?:ok|FAILED) \| \d+ passed"


class DenoParser(BlockParser):
    name = "deno"
    fail_fast_pattern = r"deno (task )?test .*--fail-fast"
    summary_patterns = ((r"(ok|FAILED) \| \d+ passed", _SUMMARY),)
    _announced_count = 0

    @on_line(r"running \d+ tests? from ", r"running (\d{1,9}) tests? from \S+$")
    def count_announced_tests(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.is_running = True
        self._announced_count += int(match[1])

    @on_line(r" => \S+:\d+:\d+\s*$| \(uncaught error\)", NO_LABEL + _HEADING)
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if "".join(cursor.peek_lines_after(limit=1)).startswith("error: "):  # The list of FAILURES has no errors.
            block = consume_block(cursor, rf"{_HEADING}|\s*FAILURES$|{_SUMMARY}")
            test = match[1] and match[1].replace(" ... ", " > ")
            file = None if "://" in (match[2] or "") else (match[2] or match[3]).removeprefix("./")
            self.add_error(test, _parse_error(block), [cursor.text, *block], cursor, file)

    @on_line(r" retrying \(attempt ", rf"{NO_LABEL}(.+) \.\.\. retrying \(attempt \d+ failed\) \((?:Uncaught )?(.*)\)")
    def parse_failed_attempt(self, match: re.Match[str], cursor: LineCursor) -> None:
        trace = parse_javascript_error([match[2]])
        self.add_retried_attempt(trace.build_failure(match[1], [cursor.text], cursor.line_number))

    def matches_summary(self, summary: str) -> bool:
        """Return whether every announced test ran. A test counts once, however many of its steps failed."""
        announced_count, self._announced_count = self._announced_count, 0
        failed_tests = {((failure.test or "").partition(" > ")[0], failure.file) for failure in self.failures}
        has_all_run = sum_counts(r"(\d+) (?:passed|failed|ignored)", summary) >= announced_count
        return has_all_run and len(failed_tests) == sum_counts(self.failure_count_pattern, summary)


def _parse_error(block: list[str]) -> Trace:
    """Parse an error whose message is followed by the source line that threw it, and a caret."""
    lines, statement = [], ""
    for line, following_line in pairwise([re.sub(r"^error: (?:\(in promise\) )?", "", block[0]), *block[1:], ""]):
        if following_line.strip() == "^":
            statement = statement or line.strip()
        elif line.strip() != "^" and not re.match(r"\s+at .*(?:\bext:|https://)", line):
            lines.append(line)
    is_library_statement = statement.startswith("throw new AssertionError")
    return replace(parse_javascript_error(lines), statement="" if is_library_statement else statement)
