"""Helpers for output that is structured by indentation."""

import re
from functools import cache

from bot.parsing.cursor import LineCursor

_MAX_UNINDENTED_LINES = 60


def measure_indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def consume_indented_lines(cursor: LineCursor, end: re.Pattern[str]) -> list[str]:
    """Consume the lines indented under `cursor`, or return those before `end` if a paste lost its indentation."""
    indent = measure_indent(cursor.text)
    if measure_indent(next(filter(None, cursor.peek_lines_after(limit=3)), "")) > indent:
        return cursor.consume_lines(compile_dedent_pattern(indent))
    return cursor.peek_lines_after(end, limit=_MAX_UNINDENTED_LINES)


@cache
def compile_dedent_pattern(indent: int) -> re.Pattern[str]:
    """Return a pattern for a non-blank line that is indented by at most `indent`."""
    return re.compile(rf"\s{{0,{indent}}}\S")


def prefix_subtest_titles(titles: list[tuple[int, str]], indent: int, parent: str) -> list[int]:
    """Prepend `parent`, which is printed after its subtests, to their `titles`. Return their indexes."""
    children = []
    for index in reversed(range(len(titles))):
        if titles[index][0] <= indent:
            break
        titles[index] = indent, f"{parent} > {titles[index][1]}"
        children.append(index)
    return children
