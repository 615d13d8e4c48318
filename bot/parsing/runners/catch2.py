"""Catch2's console reporter."""

import re

from bot.domain.failure import FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import NO_LABEL, BlockParser, build_frame, consume_block, join_message, split_at
from bot.parsing.traces.trace import Trace

_WIDTH = 79
_RULE = rf"-{{{_WIDTH}}}$"
_LOCATION = r"(\S.*?)[:(](\d+)\)?: "


class Catch2Parser(BlockParser):
    name = "catch2"
    fail_fast_pattern = r"[Tt]est\S* (.* )?--abortx?(\s|$)"
    summary_patterns = (
        (r"assertions: +(\d+ \||- none)", r"assertions: "),
        (r"All tests passed \(\d+ assertions? in ", r"All tests passed"),
    )
    failure_count_pattern = r"^assertions: .*?(\d+) failed(?! as)"
    test_count_pattern = r"test cases: +(\d+)|(\d+) test case"
    counts_errors = True

    @on_line(r"[\d)]: FAILED:", rf"{NO_LABEL}{_LOCATION}FAILED:$")
    def parse_assertion(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(cursor, rf"$|[-=]{{{_WIDTH}}}|{_LOCATION}[A-Z]+:$")
        expression, details = split_at(block, r"with |due to |explicitly |because ")
        statement = " ".join(" ".join(expression).split()).replace("{Unknown expression after the reported line}", "")
        trace = Trace("", join_message([statement, *details]), statement, (build_frame(match[1], match[2]),))
        kind = FailureKind.CRASH if "due to a fatal error condition" in trace.message else None
        heading = _find_heading(cursor)
        self.add_error(_parse_name(heading) or None, trace, [*heading, cursor.text, *block], cursor, kind=kind)

    def read_summary(self, cursor: LineCursor) -> str:
        summary = "\n".join([*cursor.peek_lines_before(limit=1), cursor.text])
        if "failed as expected" in summary and not re.search(r"[1-9]\d* failed(?! as)", summary):
            self.failures, self.error_count = [], 0  # Assertions of `[!mayfail]` tests are printed like any other.
        return summary


def _find_heading(cursor: LineCursor) -> list[str]:
    """Return the lines between the last two rules: the names of the test case and its sections."""
    body_length = len(cursor.peek_lines_before(re.compile(_RULE), limit=1000))
    lines = cursor.peek_lines_before(limit=body_length + 20)[::-1][body_length + 1 :]
    return split_at(lines, f"{_RULE}|$")[0][::-1]


def _parse_name(heading: list[str]) -> str:
    """Return `test case/section/section`, as in Catch2's JUnit report. Long names are wrapped in `heading`."""
    name = previous_line = ""
    for line in filter(str.strip, heading):
        is_wrapped = not line.startswith("  ") or len(previous_line) + len(line.split()[0]) >= _WIDTH
        name += (" " if is_wrapped else "/") + line.strip()
        previous_line = line
    return name[1:]
