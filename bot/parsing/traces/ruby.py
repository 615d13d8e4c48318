"""Ruby's backtraces, as the interpreter, RSpec and minitest print them."""

import re
from collections.abc import Sequence
from itertools import takewhile
from textwrap import dedent

from bot.domain.failure import Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, parse_line_number

_FRAME = compile_regex(r"\s*(?:# |from )?((?:[A-Z]:)?[^\s:]+\.(?:rb|rake|erb)|<internal:\S+):(\d+)(?::in [`'](.*)')?$")
_UNCAUGHT = compile_regex(r"(\S+\.rb:\d+:in [`'][^']*'): (.*) \(([A-Z][\w:]*)\)$")
_LIBRARY_PATH = compile_regex(r"/gems/|/lib/ruby/|/vendor_ruby/|^<internal:")
_ERROR = compile_regex(r"((?:[A-Z]\w*::)+[A-Z]\w*|\w*(?:Error|Exception)|[A-Z][a-z]+[A-Z]\w*(?=:\n)):\s+")
_WRAPPER = compile_regex(r"\AMinitest::(?:Assertion|UnexpectedError): +")  # Only some reporters print it.
_QUOTED_SOURCE = compile_regex(r"\s*(?:\d+\.\d+\) )?Failure/Error:(.*)")


def parse_ruby_trace(lines: Sequence[str]) -> Trace | None:
    """Parse `lines` if they contain a backtrace or RSpec's quoted statement."""
    for index, line in enumerate(lines):
        if uncaught := _UNCAUGHT.match(line):
            backtrace = parse_ruby_error([uncaught[1], *lines[index + 1 :]])
            return Trace(uncaught[3], uncaught[2], "", backtrace.frames, backtrace.depth, index)
    trace = parse_ruby_error(lines)
    return trace if trace.depth or trace.statement else None


def parse_ruby_error(lines: Sequence[str]) -> Trace:
    """Parse an error with or without a backtrace."""
    statement, start = _extract_statement(lines)
    message_lines = list(takewhile(lambda line: not _FRAME.match(line), lines[start:]))
    matches = list(takewhile(bool, map(_FRAME.match, lines[start + len(message_lines) :])))
    frames = [
        Frame(match[1], _normalize_method(match[3] or ""), parse_line_number(match[2]))
        for match in reversed(matches)
        if match and not _LIBRARY_PATH.search(match[1])
    ]
    text = _WRAPPER.sub("", dedent("\n".join(message_lines)).strip())
    error = _ERROR.match(text)
    error_type, message = (error[1], text[error.end() :]) if error else ("", text)
    return Trace(error_type, message, statement, tuple(frames), len(matches), start)


def _extract_statement(lines: Sequence[str]) -> tuple[str, int]:
    """Return the source that RSpec quotes, which may continue to a blank line, and the index of the message."""
    for index, line in enumerate(lines):
        if source := _QUOTED_SOURCE.match(line):
            continuation = [] if source[1] else list(takewhile(bool, lines[index + 1 :]))
            quoted = " ".join(part.strip() for part in continuation or [source[1]])
            return "" if quoted.startswith("Unable to ") else quoted, index + 1 + len(continuation)
    return "", 0


def _normalize_method(label: str) -> str:
    """Return the method in a frame's `label`, without the class that Ruby 3.4 adds."""
    name = re.split(r" in |[#.]", label)[-1]
    return "" if name.startswith("<") else name
