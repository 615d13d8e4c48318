"""GoogleTest's failed assertions, and the sanitizers' reports."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from bot.domain.failure import MAX_OTHER_ERRORS, Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, combine_traces, find_first_match, parse_line_number

GTEST_ASSERTION_PATTERN = compile_regex(
    r"(?:(\S+):\d+|unknown file): Failure$|(?:(\S.*)\(\d+\)|unknown file): error: (.*)"
)
SANITIZER_PATTERN = compile_regex(r"(?:==\d+== ?)?(?:WARNING|ERROR): (\w+Sanitizer): (.+?)(?: on | \(| at |: |$)")

_MESSAGE_END = compile_regex(r"$|\[[ A-Z=-]{10}\]|Google Test trace:|Stack trace:|[IWEF]\d{4} \d\d:")
_CALL = compile_regex(r"\s*#\d+ (?:0x[0-9a-f]+ )?(?:in )?(.+?) (\S+?):(\d+)(?::\d+)?(?: \(.*\))?$")
_ASSERTION_LINE = compile_regex(r"[:(](\d+)\)?: ")
_STACK_START = compile_regex(r"\s*#0 ")
_LIBRARY_PATH = compile_regex(
    r"^/usr/|sanitizer|compiler-rt|sysdeps/|/csu/|nptl/|google(?:test|mock)|(?:^|/)external/|include/c\+\+"
)


def parse_cpp_trace(lines: Sequence[str]) -> Trace | None:
    """Parse a sanitizer's report, or else every failed assertion: a test continues after an `EXPECT_` macro."""
    if report := _parse_sanitizer_report(lines):
        return report
    matches = [(index, match) for index, line in enumerate(lines) if (match := GTEST_ASSERTION_PATTERN.match(line))]
    traces = [_parse_assertion(lines, index, match) for index, match in matches[: MAX_OTHER_ERRORS + 1]]
    return replace(combine_traces(traces), depth=len(traces)) if traces else None


def _parse_assertion(lines: Sequence[str], index: int, match: re.Match[str]) -> Trace:
    continuation = takewhile(
        lambda line: not _MESSAGE_END.match(line) and not GTEST_ASSERTION_PATTERN.match(line),
        lines[index + 1 : index + 51],
    )
    message = "\n".join(filter(None, (match[3], *continuation)))
    statement = message.partition("\n")[0].removeprefix("Value of: ") if message.startswith("Value of: ") else ""
    path, line_number = match[1] or match[2], _ASSERTION_LINE.search(match[0])
    frames = (Frame(path, line=parse_line_number(line_number[1]) if line_number else None),) if path else ()
    return Trace("", message, statement, frames, 1, index)


def _parse_sanitizer_report(lines: Sequence[str]) -> Trace | None:
    start, heading = find_first_match(SANITIZER_PATTERN, lines)
    if not heading:
        return None
    stack_starts = [index for index in range(start, len(lines)) if _STACK_START.match(lines[index])][:2]
    stacks = [_parse_project_frames(list(takewhile(str.strip, lines[index:]))) for index in stack_starts]
    frames = stacks[0] if stacks else []
    if heading[2] == "data race":  # The order of the two accesses is arbitrary.
        frames = sorted((stack[-1] for stack in stacks if stack), key=lambda frame: frame.function)
    return Trace(heading[1], heading[2], "", tuple(frames), 2 + sum(map(len, stacks)), start)


def _parse_project_frames(lines: Sequence[str]) -> list[Frame]:
    return [
        Frame(call[2], re.sub(r"(?<=\w)\(.*", "", call[1]), parse_line_number(call[3]))
        for line in reversed(lines)
        if (call := _CALL.match(line[:1000])) and not _LIBRARY_PATH.search(call[2])
    ]
