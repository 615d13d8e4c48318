"""The failures that jest-light-runner prints under a file's `FAIL` line, without Jest's bullets."""

import re

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.runners.blocks import split_blocks
from bot.parsing.traces.javascript import is_javascript_frame, parse_javascript_error, starts_with_error_type

_FILE_END = r"\s*(?:● |(?:PASS|FAIL) |Test Suites: |Summary of all)"


def parse_light_runner_failures(cursor: LineCursor, file: str) -> list[Failure]:
    """Return a failure for each unindented title after `cursor` that is followed by an indented error."""
    lines = cursor.peek_lines_after(re.compile(_FILE_END), limit=5000)
    return [
        parse_javascript_error(block, 1).build_failure(block[0], block, cursor.line_number + index, file)
        for index, block in enumerate(split_blocks(lines, r"\S"))
        if block[1:] and block[1].startswith("    ") and _is_error(block[1:])
    ]


def _is_error(lines: list[str]) -> bool:
    return not is_javascript_frame(lines[0]) and (
        starts_with_error_type(lines[0]) or any(map(is_javascript_frame, lines))
    )
