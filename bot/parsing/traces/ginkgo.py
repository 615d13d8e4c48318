"""A Ginkgo spec's failure: the message, and the location below it."""

from collections.abc import Sequence
from itertools import chain, takewhile
from textwrap import dedent

from bot.domain.failure import Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.goroutines import filter_project_frames, parse_goroutine_frames
from bot.parsing.traces.trace import Trace, find_first_match, parse_line_number

GINKGO_LOCATION_PATTERN = compile_regex(r"\s*((?:[A-Za-z]:)?[^\s:][^:]*\.go):\d+$")

_FAILURE_LOCATION = compile_regex(
    r"\s*(?:In \[[\w ()]+\] at: (.+\.go):(\d+)|::error file=(.+\.go),line=(\d*)|It \d\d/\d\d/\d\d [\d:.]+$)"
)
_STATE = compile_regex(r"\[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED)\] (?!in \[|\[[\d.]+ seconds)")
_SECTION_END = compile_regex(r"\s*<< (?:End |Timeline|Captured|Report)")


def parse_ginkgo_trace(lines: Sequence[str]) -> Trace | None:
    """Parse a failure of Ginkgo 2, whose message starts with a state such as `[FAILED]` since version 2.5."""
    end, location = find_first_match(_FAILURE_LOCATION, lines)
    if not location:
        return None
    state_indexes = (index for index in reversed(range(end)) if _STATE.search(lines[index]))
    section_starts = (
        index + 1
        for index in reversed(range(end))
        if _SECTION_END.match(lines[index]) or GINKGO_LOCATION_PATTERN.match(lines[index])
    )
    start = next(chain(state_indexes, section_starts), 0)
    return _build_trace(lines, start, end, location[1] or location[3], location[2] or location[4])


def parse_ginkgo_v1_error(lines: Sequence[str], start: int) -> Trace:
    """Parse the message that runs from index `start` to a bare location."""
    end = next((index for index in range(start, len(lines)) if GINKGO_LOCATION_PATTERN.match(lines[index])), len(lines))
    path, _, line_number = "".join(lines[end : end + 1]).strip().rpartition(":")
    return _build_trace(lines, start, end, path, line_number)


def _build_trace(lines: Sequence[str], start: int, end: int, path: str | None, line_number: str | None) -> Trace:
    first_line, _, remainder = dedent("\n".join(lines[start:end])).strip().partition("\n")
    first_line = _STATE.split(first_line)[-1]
    if first_line == "Test Panicked":
        value = remainder or "\n".join(takewhile(lambda line: "Full Stack Trace" not in line, lines[end + 1 :]))
        frames = filter_project_frames(parse_goroutine_frames(lines[end:]))
        return Trace("panic", value.strip(), "", frames, 2 + len(frames), start)
    frames = (Frame(path, line=parse_line_number(line_number)),) if path else ()
    return Trace("", f"{first_line}\n{remainder}".strip(), "", frames, 2, start)
