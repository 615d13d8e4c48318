"""Extracting one test's lines from the output of `go test`, in which parallel tests are interleaved."""

import re
from itertools import dropwhile

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex

PACKAGE_END_PATTERN = compile_regex(r"(?:ok|FAIL|\?)\s+\S+\s+(?:[\d.]+s|\(cached\)|\[[a-z ]+\])")
_TEST_MARKER = compile_regex(r"=== (?:RUN|CONT|NAME)\s+(\S*)|=== PAUSE|\s*--- (?:PASS|FAIL|SKIP): ")
_OTHER_TEST_LINE = compile_regex(rf"\s*--- (?:PASS|FAIL|SKIP): |(?:FAIL|PASS|={{18}})$|{PACKAGE_END_PATTERN.pattern}")
_OLD_TESTIFY = r"\s*(?:Error Trace|Error|Messages):"


def consume_output_after_result(cursor: LineCursor, indent: int) -> list[str]:
    """Consume the log that is indented under a test's result, as it is without `-v` and before Go 1.14."""
    end = rf"(?! {{{indent + 1}}}| *\t|$|{_OLD_TESTIFY}|\s*\w+\.go:\d+:)| {{0,{indent + 4}}}\t*--- (?:PASS|FAIL|SKIP): "
    return cursor.consume_lines(re.compile(end))


def collect_output_before_result(cursor: LineCursor, test: str) -> list[str]:
    """Return the output of `test` that precedes its result.

    With `-v`, each section of output starts with the test's name. Without it, only stdout precedes the result.
    """
    start_pattern = re.compile(rf"=== RUN\s+{re.escape(test)}$|{PACKAGE_END_PATTERN.pattern}")
    if not any(line.startswith("=== ") for line in cursor.peek_lines_before(PACKAGE_END_PATTERN, limit=300)):
        return list(dropwhile(lambda line: not line[:1].strip(), cursor.peek_lines_before(_OTHER_TEST_LINE, limit=30)))
    lines, current_test = [], test
    for line in cursor.peek_lines_before(start_pattern, limit=3000):
        if marker := _TEST_MARKER.match(line):
            current_test = marker[1] or ""
        elif current_test == test:
            lines.append(line)
    return lines


def collect_output_before_exit(cursor: LineCursor) -> tuple[str | None, list[str]]:
    """Return the test that was running when a binary exited, if `-v` shows it, and the output since."""
    lines = cursor.peek_lines_before(PACKAGE_END_PATTERN, limit=60)
    index, marker = next(
        ((i, marker) for i in reversed(range(len(lines))) if (marker := _TEST_MARKER.match(lines[i]))), (-1, None)
    )
    return marker[1] if marker else None, [*lines[index + 1 :], cursor.text]
