"""AVA 3 and later."""

import re
from dataclasses import replace

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, consume_block, join_message, split_at
from bot.parsing.traces.javascript import (
    find_javascript_test_file,
    is_javascript_frame,
    parse_javascript_error,
    starts_with_error_type,
)
from bot.parsing.traces.trace import Trace

_RULE = r"\s*─$"
_COUNT = r"\s*(?:\d+ (?:tests?|hooks?|lifecycle|known|uncaught|unhandled) |`--fail-fast` is on)"
_SOURCE_LINE = r"\s*\d+:(?: |$)"


class AvaParser(BlockParser):
    name = "ava"
    summary_patterns = ((r"(^|\s)─\s*$", _RULE),)
    failure_count_pattern = r"(\d+) tests? failed"
    test_count_pattern = r"(\d+) tests? (?:passed|failed)"
    interrupted_summary_pattern = r"--fail-fast|\d (?:hook|lifecycle|uncaught|unhandled)|remained pending"
    interruption_patterns = (
        (r"Timed out while running tests|\d tests? remaining in |\.[cm]?[jt]s exited (with a non-zero|due to)", ""),
    )

    def read_summary(self, cursor: LineCursor) -> str | None:
        """Return the counts under the rule at `cursor`. Another rule precedes the failures, which are parsed here."""
        lines = [line for line in cursor.peek_lines_after(limit=12) if line]
        if counts := split_at(lines, rf"(?!{_COUNT})")[0]:
            return "\n".join(counts)
        if any(re.match(r"\s*(?:[✘✖×] |[✔√] )", line) for line in cursor.peek_lines_before(limit=20)):
            for block in "\n".join(consume_block(cursor, _RULE, limit=20_000)).split("\n\n\n\n"):
                if lines := block.strip().splitlines():
                    trace = _parse_error(lines[1:])
                    self.add_error(lines[0], trace, lines, cursor, find_javascript_test_file(trace))
        return None

    @on_line(
        r" (Uncaught exception|Unhandled rejection) in ", r"  (?:Uncaught exception|Unhandled rejection) in (\S+)$"
    )
    def parse_uncaught_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(
            cursor, rf"{_RULE}|\s*(?:[✘✖×✔√] |Uncaught exception in|Unhandled rejection in)", limit=60
        )
        self.add_error(None, _parse_error(block), [cursor.text, *block], cursor, match[1])


def _parse_error(block: list[str]) -> Trace:
    """Parse a source location, a code excerpt, a message and a stack, each of which is optional."""
    lines = [re.sub(r"^\s*› ", "    at ", line).strip() for line in block]
    line_number = next((match[1] for line in lines if (match := re.fullmatch(r"\S+\.\w+:(\d+)", line))), None)
    statement = next((line.partition(":")[2].strip() for line in lines if line.startswith(f"{line_number}:")), "")
    lines = [line for line in lines if not re.match(rf"{_SOURCE_LINE}|ℹ |\S+\.\w+:\d+$", line)]
    stack_start = next((index for index, line in enumerate(lines) if is_javascript_frame(line)), len(lines))
    error_starts = [index for index in range(stack_start) if starts_with_error_type(lines[index])]
    trace = parse_javascript_error(lines, error_starts[-1] if error_starts else 0)
    return replace(trace, message=join_message(trace.message.split("\n")), statement=statement, error_index=0)
