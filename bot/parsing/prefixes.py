"""Inferring a prefix that a CI system or wrapper adds to every line, such as a timestamp in any format.

A prefix is the sequence of tokens that consecutive lines share, in which numbers may vary. What distinguishes it from
a program's own repetitive output is that blank and indented lines have it too.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bot.parsing.cleaning import ISO_TIMESTAMP_PATTERN, LABEL_PATTERN, count_newlines
from bot.parsing.lazy_regex import compile_regex

_MAX_PREFIX_LENGTH = 160
_SAMPLE_LINES = 24  # on each side of a line
_PROBE_LINES = 10
_SAMPLE_BYTES = 8192
_MIN_LINE_FRACTION = 0.8  # of a log, for a prefix that is not distinctive
_MAX_GAP_LENGTH = 8
_GAP_SAMPLE_SIZE = 2000
_MIN_GAP_FRACTION = 0.005

_NUMBER = r" *[A-Za-z]*\d[A-Za-z\d]*"  # with its padding, unit or stream: `  7`, `3s`, `01O`
_WORD = r"[A-Za-z]+"
_SPACE = r"[ \t]+"
_TOKEN = compile_regex(rf"({_NUMBER})|({_WORD})|({_SPACE})|.", re.ASCII)
# The start of a line, unless it is that of Maven, of Go, or of a prefix that `clean_line` removes.
_LINE_START = compile_regex(
    rf"(?:{ISO_TIMESTAMP_PATTERN} )?+(?!#|\[(?:INFO|ERROR|WARN)|ok\s|\$ |[^\t\n]+\t[^\t\n]+\t\d{{4}}-)".encode()
    + rb"( *\S{1,4})"
)
_CLOCK = compile_regex(r"\d:\d\d:\d\d|\d\d:\d\d\b")
_TIMESTAMP = compile_regex(rf"{ISO_TIMESTAMP_PATTERN}(?: |$)")
# The formats of test runners and build tools, and a test's log of a subprocess, whose failures are not the job's.
_PROGRAM_OUTPUT = compile_regex(
    r"(?:^|\s)(?:E|#|at|\[(?i:info|warn|warning|error|debug|junit|junitlauncher)\]|Error:|npm)(?:\s|$)"
    r"|\w\.(?:go|py|rb|rs|[jt]s|java|cc|cpp):\d|[(\[]$|^\W*$|#\d+-\d+\]"  # The last is WebdriverIO's worker id.
)
# A label without a varying number, and the test number that `ctest -V` prints after it.
_LABEL = compile_regex(rf"(?!.*\d[.:]\d|\d+ \||[AP]M: |\[Step ){LABEL_PATTERN.pattern}(?:\d+: )?")


class _Candidate(NamedTuple):
    pattern: str
    text: str  # of the first line
    has_layout: bool


@dataclass(frozen=True)
class LinePrefix:
    pattern: str
    is_distinctive: bool  # If not, it may be the start of a program's own lines.

    def strip_from(self, data: bytes) -> bytes:
        """Remove the prefix from the lines of `data`, with the whitespace that follows it on unindented lines."""
        data = b"\n" + data
        gaps = Counter(
            len(match[1]) for match in islice(self._regex.finditer(data), _GAP_SAMPLE_SIZE) if match[2].strip()
        )
        gap_length = min((n for n in gaps if gaps[n] >= gaps.total() * _MIN_GAP_FRACTION), default=1)
        return re.sub(self._start + rb"[ \t]{0,%d}" % min(gap_length, _MAX_GAP_LENGTH), b"\n", data)[1:]

    def count_lines(self, data: bytes) -> int:
        """Return the number of lines in `data` that have the prefix."""
        return len(self._regex.findall(b"\n" + data))

    @property
    def _start(self) -> bytes:
        """The pattern with the preceding line end, which `re` finds much faster than `^`."""
        return rf"(?m)\n(?:{ISO_TIMESTAMP_PATTERN} )?{self.pattern}(?=\s|$)".encode()

    @cached_property
    def _regex(self) -> re.Pattern[bytes]:
        return re.compile(self._start + rb"([ \t]*)(.?)")


def infer_prefix_at(window: bytes, offset: int) -> LinePrefix | None:
    """Return the prefix of the lines around, after or before the line that starts at `offset` in `window`."""
    raw_before = window[max(0, offset - _SAMPLE_BYTES) : offset].rsplit(b"\n", _SAMPLE_LINES)[1:]
    raw_after = window[offset : offset + _SAMPLE_BYTES].split(b"\n", _SAMPLE_LINES)[:-1]
    if not (_start_alike(raw_after[:_PROBE_LINES]) or _start_alike(raw_before[-_PROBE_LINES:])):
        return None
    before, after = _decode_lines(raw_before), _decode_lines(raw_after)
    one_sided_samples = [sample for sample in (after, before + after[:1]) if len(sample) >= _SAMPLE_LINES // 2]
    for prefix in filter(None, map(infer_line_prefix, [before + after, *one_sided_samples])):
        if prefix.is_distinctive or prefix.count_lines(window) >= _MIN_LINE_FRACTION * (count_newlines(window) - 1):
            return prefix
    return None


def infer_line_prefix(lines: Sequence[str], *, keep_label: bool = True) -> LinePrefix | None:
    """Return the longest prefix that all `lines` have, after any ISO timestamp.

    With `keep_label`, it ends before a label such as `web-1 | `, by which the engine separates interleaved programs.
    """
    lines = [text for line in lines if (text := _remove_timestamp(line).rstrip())]
    candidates = list(_iterate_candidates(lines))
    best = next((candidate for candidate in reversed(candidates) if candidate.has_layout), None)
    if not best or best.text.replace(" ", "").isalpha():
        return next((LinePrefix(c.pattern, is_distinctive=False) for c in candidates if _CLOCK.search(c.text)), None)
    if keep_label and _LABEL.fullmatch(f"{best.text} "):
        return None
    if keep_label:
        timestamps = (c for c in candidates if _CLOCK.search(c.text))
        best = next((c for c in timestamps if _LABEL.fullmatch(f"{best.text[len(c.text) :].lstrip()} ")), best)
    return LinePrefix(best.pattern, is_distinctive=bool(_CLOCK.search(best.text)) or any(map(str.isalpha, best.text)))


def _remove_timestamp(line: str) -> str:
    return line[timestamp.end() :] if (timestamp := _TIMESTAMP.match(line)) else line


def _iterate_candidates(lines: Sequence[str]) -> Iterator[_Candidate]:
    """Yield the shared prefixes that end at whitespace, shortest first. Words may vary only in a timestamp."""
    for pattern, ends in _iterate_shared_prefixes(lines):
        text, remainders = lines[0][: ends[0]], [line[end:] for line, end in zip(lines, ends, strict=True)]
        if text[-1].isspace() or any(remainder[:1].strip() for remainder in remainders) or not any(remainders):
            continue
        if not _PROGRAM_OUTPUT.search(text) and (_WORD not in pattern or _CLOCK.search(text)):
            yield _Candidate(pattern, text, _has_layout(remainders))


def _start_alike(raw_lines: Sequence[bytes]) -> bool:
    """Return whether most `raw_lines` start with the same characters, ignoring digits. This is a fast path."""
    shapes = [start[1].translate(None, b" 0123456789") for start in map(_LINE_START.match, raw_lines) if start]
    return len(shapes) > 1 and 3 * max(map(shapes.count, shapes)) >= 2 * sum(map(bool, raw_lines))


def _decode_lines(raw_lines: Sequence[bytes]) -> list[str]:
    """Decode the start of each line, omitting Jenkins's own lines, which have no timestamp."""
    starts = (line[: 2 * _MAX_PREFIX_LENGTH] for line in raw_lines if line and b"[Pipeline] " not in line)
    return [start.decode(errors="replace").removeprefix("\ufeff") for start in starts]


def _iterate_shared_prefixes(lines: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
    """Yield a pattern for each sequence of tokens that all `lines` start with, and its end offset in each line."""
    pattern = ""
    for tokens in zip(*(_TOKEN.finditer(line, 0, _MAX_PREFIX_LENGTH) for line in lines), strict=False):
        texts, groups = {token[0] for token in tokens}, {token.lastindex for token in tokens}
        if groups == {1}:
            pattern += _NUMBER
        elif groups == {3}:
            pattern += _SPACE
        elif len(texts) == 1:
            pattern += re.escape(texts.pop())
        elif groups == {2}:
            pattern += _WORD
        else:
            return
        yield pattern, [token.end() for token in tokens]


def _has_layout(remainders: Sequence[str]) -> bool:
    """Return whether most `remainders` have text, and some are blank or indented further than others."""
    indents = {len(remainder) - len(remainder.lstrip()) for remainder in remainders}
    return len(indents) > 1 and 3 * sum(map(bool, remainders)) > len(remainders)
