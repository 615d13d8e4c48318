"""PHP's stack traces, as the interpreter and PHPUnit print them."""

from collections.abc import Sequence
from itertools import takewhile

from bot.domain.failure import Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, parse_line_number

_FRAME = compile_regex(r"\s*(?:#\d+ )?((?:[A-Z]:|phar:)?[^\s:]+\.phpt?)(?::(\d+)$|\((\d+)\): )")
_LIBRARY_PATH = compile_regex(r"(?:^|[/\\])vendor[/\\]|^phar:|^/usr/share/php/")
_ERROR = compile_regex(r"(?:(?:PHP )?Fatal error: +Uncaught )?((?:\w+\\)+\w+|\w*(?:Error|Exception)):(?:\s+|$)")
_TEST = compile_regex(r"[\w\\]+::\w+(?: with data set .*)?$")


def parse_php_trace(lines: Sequence[str]) -> Trace | None:
    """Parse `lines` if they contain a frame."""
    return parse_php_error(lines) if any(map(_FRAME.match, lines)) else None


def parse_php_error(lines: Sequence[str]) -> Trace:
    """Parse an error with or without a stack trace. In a report, the test's name precedes it."""
    start = next((index for index, line in enumerate(lines) if line.strip() and not _TEST.match(line)), 0)
    message_lines = list(takewhile(lambda line: not _FRAME.match(line) and line != "Stack trace:", lines[start:]))
    stack, _, cause = "\n".join(lines[start + len(message_lines) :]).partition("\nCaused by\n")
    matches = [match for line in stack.split("\n") if (match := _FRAME.match(line))]
    text = "\n".join(message_lines).strip() + ("\nCaused by: " + cause.partition("\n")[0] if cause else "")
    error = _ERROR.match(text)
    error_type, message = (error[1], text[error.end() :]) if error else ("", text)
    frames = tuple(
        Frame(match[1], line=parse_line_number(match[2] or match[3]))
        for match in reversed(matches)
        if not _LIBRARY_PATH.search(match[1])
    )
    return Trace(error_type, message, "", frames, len(matches), start)
