"""Elixir's exceptions and ExUnit's assertions."""

import re
from collections.abc import Sequence
from itertools import takewhile

from bot.domain.failure import Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, parse_line_number

_FRAME = compile_regex(r"\s*(?:\((\w+)[^)]*\) )?(\S+\.(?:exs?|erl|h?eex)):(\d+): (.+)")
_LOCATION = compile_regex(r"\s*\S+\.exs?:\d+$")
_ERROR = compile_regex(r"\*\* \(([\w.]+)[^)]*\)\s*")
_CODE = compile_regex(r"^code: +(.*)\n?", re.MULTILINE)
# A frame names its application, and not whether that is the project's.
_LIBRARY_APPLICATION = compile_regex(
    r"elixir|ex_unit|stdlib|kernel|erts|mix|logger|ecto\w*|db_connection|postgrex|phoenix\w*|plug|mox"
)


def parse_elixir_trace(lines: Sequence[str]) -> Trace | None:
    """Parse `lines` if they contain a frame."""
    return parse_elixir_error(lines) if any(map(_FRAME.match, lines)) else None


def parse_elixir_error(lines: Sequence[str]) -> Trace:
    """Parse an error with or without a stack trace."""
    start = next((index for index, line in enumerate(lines) if line.strip() and not _LOCATION.match(line)), 0)
    message_lines = takewhile(lambda line: line.strip() != "stacktrace:" and not _FRAME.match(line), lines[start:])
    text = "\n".join(line.strip() for line in message_lines)
    code, error = _CODE.search(text), _ERROR.match(text)
    message = _CODE.sub("", text[error.end() if error else 0 :]).strip()
    matches = [match for line in lines[start:] if (match := _FRAME.match(line))]
    frames = [
        Frame(match[2], _normalize_function(match[4]), parse_line_number(match[3]))
        for match in reversed(matches)
        if not _LIBRARY_APPLICATION.fullmatch(match[1] or "")
    ]
    return Trace(error[1] if error else "", message, code[1] if code else "", tuple(frames), len(matches), start)


def _normalize_function(call: str) -> str:
    """Return the function of `call` without its arity or arguments, or an empty string for `(test)`."""
    return re.split(r"[(/]", call.rpartition(" in ")[2])[0]
