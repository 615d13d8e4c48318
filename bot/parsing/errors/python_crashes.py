"""Crashes and hangs of a Python process: the stack dumps of faulthandler and pytest-timeout."""

import re
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.traces.python import parse_python_trace
from bot.parsing.traces.trace import Trace

CRASH_MESSAGE = "the Python process crashed"  # also for xdist's report, which has neither the signal nor the frames
FATAL_ERROR_TRIGGER = (
    r"Fatal Python error: |Windows fatal exception: ",
    r".*(?:Fatal Python error|Windows fatal exception): (.+)",
)

_NODE_ID = compile_regex(r"(\S+\.py)::[^\s\[]+(?:\[.*?\])?(?= (?:Fatal|Windows|\+\+\+))")
_DUMP_END = compile_regex(r"(?!$| |(?:Current t|T)hread |Stack \(|~+ |-+ Captured)")
_TIMEOUT = compile_regex(r"\++ Timeout \++$")
_FRAME = compile_regex(r'( *File ".+", line \d+) (in .+)')
_WEIGHT = 10


class PythonCrashParser(LogParser):
    """Adds only candidates, because a test may kill a subprocess on purpose."""

    @on_line(*FATAL_ERROR_TRIGGER)
    def add_fatal_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.add_candidate_error(parse_fatal_error(match[1], cursor), _WEIGHT)

    @on_line(r"\+\+\+ Timeout \+\+\+", r".*?\++ Timeout \++$")
    def parse_timeout_dump(self, _: re.Match[str], cursor: LineCursor) -> None:
        dump = cursor.consume_lines(_TIMEOUT)
        cursor.consume_lines(limit=1)
        thread_index = next((index for index, line in enumerate(dump) if " Stack of MainThread" in line), None)
        if thread_index is not None:
            stack = dump[thread_index:]
            failure = _build_failure(stack, [cursor.text, *stack[-29:]], cursor)
            self.state.add_candidate_error(replace(failure, kind=FailureKind.TIMEOUT, message="Timeout"), _WEIGHT)


def parse_fatal_error(reason: str, cursor: LineCursor) -> Failure:
    """Parse the faulthandler dump after `cursor`. `reason` names the signal or the interpreter's error."""
    dump = cursor.peek_lines_after(_DUMP_END, limit=500)
    thread_index = next((index for index, line in enumerate(dump) if line.startswith("Current thread")), 0)
    stack = "\n".join(dump[thread_index:]).strip("\n").partition("\n\n")[0]
    frame_lines = [", ".join(frame) for frame in reversed(_FRAME.findall(stack))]
    failure = _build_failure(frame_lines, [cursor.text, *dump[thread_index:]], cursor)
    return replace(failure, kind=FailureKind.CRASH, error_type=reason, message=CRASH_MESSAGE)


def _build_failure(stack: list[str], excerpt: list[str], cursor: LineCursor) -> Failure:
    """Name the test by the node id that `-v` printed, or else by its function alone: frames do not show its class."""
    trace = replace(parse_python_trace(stack) or Trace(), error_type="", error_index=0)
    entry = next((frame for frame in trace.frames if frame.function.startswith("test")), None)
    node_id = _NODE_ID.match(cursor.text)
    test, file = (node_id[0], node_id[1]) if node_id else (entry.function, entry.path) if entry else (None, None)
    return trace.build_failure(test, excerpt, cursor.line_number, file)
