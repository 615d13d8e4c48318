"""Unified diffs in a log, such as a formatter's. Their lines are source code, whatever words they contain."""

from collections.abc import Iterator, Sequence

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex

MAX_DIFF_LINES = 5000
DIFF_HEADER_PATTERN = compile_regex(r"diff (?:-\S+ )*\S+ \S+$|--- \S+(?:\t.*)?$|Diff in \S+")

_HUNK_HEADER = compile_regex(r"@@ -\d|Diff in \S+")  # The second is rustfmt's.
_DIFF_LINE = compile_regex(r"$|[ \t+\\-]|@@ -\d|diff |index \w+\.\.|(?:new|deleted) file mode |Diff in ")


def list_lines_outside_diffs(end: LineCursor, line_count: int, max_count: int) -> list[tuple[int, str]]:
    """Return the numbers and texts of the last `max_count` of the `line_count` lines before `end`, and of `end`.

    Of consecutive diffs, only the first file header counts and is returned.
    """
    lines = [*end.peek_lines_before(limit=min(line_count, max_count)), end.text]
    if line_count > max_count and any(line.startswith(("@@ -", "+ ", "+\t", "- ", "-\t")) for line in lines):
        lines = [*end.peek_lines_before(limit=min(line_count, MAX_DIFF_LINES)), end.text]
    first_number = end.line_number - len(lines) + 1
    return [(first_number + index, lines[index]) for index in _iterate_indexes_outside_diffs(lines)][
        -max_count - 1 :
    ] or [(end.line_number, end.text)]


def _iterate_indexes_outside_diffs(lines: Sequence[str]) -> Iterator[int]:
    is_in_diff = False
    for index, line in enumerate(lines):
        if not (is_in_diff and _DIFF_LINE.match(line)):
            is_in_diff = bool(_HUNK_HEADER.match(line))
            if not line.startswith("+++ "):  # It resembles a command that `sh -x` traced.
                yield index
