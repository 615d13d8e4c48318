"""Removal of consecutive passed cases from the bytes of a JUnit report, since building their tree takes long."""

import re
from collections.abc import Buffer, Iterator

from bot.parsing.reports.junit_attempts import FAILURE_TAGS

# A case with a name and no content, after its `<`. pytest writes an interrupted test without a name.
_PASSED_CASE = rb'testcase (?:class)?name="[^"][^>]*+(?:(?<=/)>|>\s*+</testcase>)'
# A run of 8 to 1,000 passed cases, the start of a failure, or text that may contain either.
_TOKEN = re.compile(
    rb"<(?:(?P<run>%b(?:\s*+<%b){7,999}+)|(?P<failure>%b)|!\[CDATA\[.*?(?:\]\]>|\Z)|!--.*?(?:-->|\Z))"
    % (_PASSED_CASE, _PASSED_CASE, "|".join(FAILURE_TAGS).encode()),
    re.DOTALL,
)
_NAME = re.compile(rb' name="[^"]*+')
_TEXT_BYTES = bytes(set(range(256)) - set(b"<>\n"))


def collapse_passed_cases(data: bytes) -> bytes:
    """Replace each run of passed cases in `data` with its last case, on the same line.

    A run is kept if it repeats the name of a failed case, which is a retry, or if one of its tags is cut off.
    """
    if b'name="vitest tests"' in data[:1000]:  # Its tests that never ran look like passed ones.
        return data
    view, kept_offset = memoryview(data), 0
    parts: list[Buffer] = []
    for start, end, line_count in _find_redundant_cases(data):
        parts += view[kept_offset:start], b"\n" * line_count
        kept_offset = end
    return b"".join([*parts, view[kept_offset:]]) if parts else data


def _find_redundant_cases(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the start offset, end offset and line count of each run of passed cases, without its last case."""
    failed_names: set[bytes] = set()
    searched_offset = 0
    for token in _TOKEN.finditer(data):
        start, end = token.span()
        if token.lastgroup == "failure":
            if (case_offset := data.rfind(b"<testcase", searched_offset, start)) >= 0:
                failed_names.update(_NAME.findall(data, case_offset, start))
            searched_offset = end
        elif token.lastgroup == "run" and (
            not failed_names or failed_names.isdisjoint(_NAME.findall(data, start, end))
        ):
            markup, last_offset = token[0].translate(None, _TEXT_BYTES), data.rfind(b"<testcase", start, end)
            if b"<<" not in markup.replace(b"\n", b""):
                yield start, last_offset, markup.count(b"\n") - data.count(b"\n", last_offset, end)
