"""A cursor at a log line that matched a trigger, with access to the neighbouring lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from bot.parsing.cleaning import LABEL_PATTERN, clean_line

LOOKBEHIND_BYTES = 256 * 1024
LOOKAHEAD_BYTES = 1024 * 1024


@dataclass(slots=True)
class LineCursor:
    """A line within the scanner's `window`. Neighbouring lines are decoded and cleaned on demand."""

    window: bytes
    start: int
    end: int  # of the line, or of the last consumed line
    line_number: int
    text: str
    label: str = ""  # the prefix that a container or monorepo tool adds to each line of this program
    lines_read_count: int = 0  # the cost of decoding neighbours, in lines of typical length

    def peek_lines_after(self, until: re.Pattern[str] | None = None, limit: int = 2000) -> list[str]:
        """Return at most `limit` following lines, up to and excluding the first that matches `until`."""
        return [line for line, _ in _take_until(until, limit, self._iterate_forwards())]

    def consume_lines(self, until: re.Pattern[str] | None = None, limit: int = 2000) -> list[str]:
        """Like `peek_lines_after`, but advance past the lines, so that they trigger no other parser."""
        consumed = list(_take_until(until, limit, self._iterate_forwards()))
        if consumed:
            self.end = consumed[-1][1]
        return [line for line, _ in consumed]

    def peek_lines_before(self, until: re.Pattern[str] | None = None, limit: int = 200) -> list[str]:
        """Return at most `limit` preceding lines in log order, after the nearest that matches `until`."""
        return [line for line, _ in _take_until(until, limit, self._iterate_backwards())][::-1]

    def create_snapshot(self) -> LineCursor:
        """Return a copy that keeps only the lookbehind, for use after the scanner's window has moved."""
        first_offset = max(0, self.start - LOOKBEHIND_BYTES)
        return replace(
            self,
            window=self.window[first_offset : self.end + 1],
            start=self.start - first_offset,
            end=self.end - first_offset,
        )

    def strip_label(self) -> LineCursor | None:
        """Return a cursor that sees only the lines with this line's label, or None if it has no label."""
        label = LABEL_PATTERN.match(self.text)
        return (
            LineCursor(self.window, self.start, self.end, self.line_number, self.text[label.end() :], label[0])
            if label
            else None
        )

    def has_neighbor_with_label(self, label: str) -> bool:
        return any(
            line.startswith(label.rstrip()) for line in self.peek_lines_before(limit=4) + self.peek_lines_after(limit=4)
        )

    @property
    def last_line_number(self) -> int:
        """The number of the last consumed line."""
        return self.line_number + self.window.count(b"\n", self.start, self.end)

    def _iterate_forwards(self) -> Iterator[tuple[str, int]]:
        end, limit_offset = self.end, self.start + LOOKAHEAD_BYTES
        while (end := self.window.find(b"\n", start := end + 1, limit_offset)) >= 0:
            if (line := self._decode_line(start, end)) is not None:
                yield line, end

    def _iterate_backwards(self) -> Iterator[tuple[str, int]]:
        end, limit_offset = self.start - 1, max(0, self.start - LOOKBEHIND_BYTES)
        while (previous := self.window.rfind(b"\n", limit_offset, end)) >= 0:
            if (line := self._decode_line(previous + 1, end)) is not None:
                yield line, end
            end = previous

    def _decode_line(self, start: int, end: int) -> str | None:
        self.lines_read_count += 1 + (end - start) // 512
        line = clean_line(self.window[start:end])
        if not self.label:
            return line
        return line[len(self.label) :] if line.startswith(self.label.rstrip()) else None


def _take_until(
    until: re.Pattern[str] | None, limit: int, lines: Iterator[tuple[str, int]]
) -> Iterator[tuple[str, int]]:
    for entry in islice(lines, limit):
        if until and until.match(entry[0]):
            return
        yield entry
