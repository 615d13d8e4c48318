"""JavaScript's stack traces in the formats of V8, Firefox and Vitest, and the code frames that runners add."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, takewhile
from textwrap import dedent

from bot.domain.failure import MAX_OTHER_ERRORS, Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, combine_traces, parse_line_number

_MAX_FRAME_LENGTH = 1000

_SCRIPT = r"\.\w*[jt]sx?(?:\?\w+)?:\d+(?::\d+)?"
_NO_FILE = r"<anonymous>|<Jasmine>|native|index \d+"
_FRAME_FORMATS = [
    compile_regex(rf"\s*{pattern}(?: <- .*| \{{)?$")
    for pattern in (
        rf"at (?P<function>[^(]*) \((?P<path>.+:\d+:\d+|.+{_SCRIPT}|{_NO_FILE})\)",
        rf"at (?P<function>)(?:async )?(?P<path>[^\s(]+:\d+:\d+|\S+{_SCRIPT}|{_NO_FILE})",
        r"❯ (?:(?P<function>\S[^/\\]*) )?(?P<path>\S+:\d+:\d+)",
        rf"(?P<function>[^\s@]*)@(?P<path>\S+{_SCRIPT})",
    )
]
_URL_PREFIX = compile_regex(r"^(?:file://|webpack://[^/]*/(?:\./)?|https?://[^/]+/(?:base/)?)")
_POSITION = compile_regex(r"(?:\?[^:]*)?:(\d+)(?::\d+)?(?: <- .*)?$")
_LIBRARY_PATH = compile_regex(r"node_modules|^node:|^internal/|__cypress/|_karma_webpack_|^<|^native$|^index \d")
_CORE_MODULE = compile_regex(
    r"(?:_\w+|assert|child_process|dns|domain|events|fs|module|net|node|timers|util|vm|zlib)\.js"
)
_ERROR = compile_regex(r"\s*(?:Uncaught |cause: )?([\w$.]*(?:Error|Exception))(?: \[[^\]]*\])?(?::\s*|$)")
_UNTYPED_ERROR = compile_regex(
    r"\s*(?:(?:Test|\"\w+\" hook|Fixture .*|Tearing down .*) (?:exceeded the test )?timeout of \d|'.*'$)"
)
_CAUSE = compile_regex(r"\s*(?:(?:Caused by: |\[cause\]: )+(.+)|Cause:$)")  # Jest prints the cause on the next line.
_AGGREGATE_HEADING = compile_regex(r"\s*(?:Errors contained in AggregateError:|\[errors\]: \[)$")
_SOURCE_LINE = compile_regex(r"\s*+(>)? *\d+ ?\|(.*)")
_CARET = compile_regex(r"\s*\|\s*\^")
_NEXT_ATTEMPT = compile_regex(r"\s*Retry #\d")
_TEST_FILE = compile_regex(r"(?:\b|_)(?:tests?|specs?|cy|e2e)(?:\b|_)")


def parse_javascript_trace(lines: Sequence[str]) -> Trace | None:
    """Parse `lines` if they contain a frame. node:test's reports wrap each error in one of their own."""
    if not any(map(_parse_frame, lines)):
        return None
    wrapped_starts = (index + 1 for index, line in enumerate(lines) if line.startswith("  failureType: '"))
    return parse_javascript_error(lines, next(wrapped_starts, 0) or get_first_error_index(lines))


def parse_javascript_error(lines: Sequence[str], start: int = 0) -> Trace:
    """Parse the error whose message begins at index `start`, with or without a stack, and the errors that follow it."""
    start = next((index for index in range(start, len(lines)) if lines[index].strip()), 0)
    starts = [start, *_find_further_errors(lines, start)]
    return combine_traces(_parse_error(lines[:end], start) for start, end in pairwise([*starts, len(lines)]))


def get_first_error_index(lines: Sequence[str]) -> int:
    """Return the index of the first line above the stack that names an error type, or else 0."""
    message_lines = takewhile(lambda line: not _parse_frame(line), lines)
    return next((index for index, line in enumerate(message_lines) if _ERROR.match(line)), 0)


def starts_with_error_type(line: str) -> bool:
    return bool(_ERROR.match(line))


def is_javascript_frame(line: str) -> bool:
    return _parse_frame(line) is not None


def find_javascript_test_file(trace: Trace) -> str | None:
    """Return the path of the outermost frame that is in a test file, for runners that do not name the file."""
    return next((frame.path for frame in trace.frames if _TEST_FILE.search(frame.path)), None)


def _find_further_errors(lines: Sequence[str], start: int) -> list[int]:
    """Return the indexes of an AggregateError's members, and of the errors of Playwright's soft assertions and hooks.

    The latter follow a code frame and a blank line.
    """
    indexes, follows_code_frame, is_in_aggregate = [], False, False
    for index in range(start + 1, len(lines)):
        line, previous_line = lines[index], lines[index - 1]
        if _NEXT_ATTEMPT.match(line):
            break
        is_paragraph = follows_code_frame and not previous_line.strip()
        if is_in_aggregate:
            is_text = is_paragraph and line.startswith(" " * 8) and not _parse_frame(line)
            is_start = bool(is_text or _ERROR.match(line) or _AGGREGATE_HEADING.match(previous_line))
        else:
            is_start = is_paragraph and bool(_ERROR.match(line) or _UNTYPED_ERROR.match(line))
        if is_start:
            indexes.append(index)
        follows_code_frame = (follows_code_frame and not is_start) or ("|" in line and bool(_CARET.match(line)))
        is_in_aggregate = is_in_aggregate or bool(_AGGREGATE_HEADING.match(line))
    return indexes[:MAX_OTHER_ERRORS]


def _parse_error(lines: Sequence[str], start: int) -> Trace:
    message_lines = list(takewhile(lambda line: not (_parse_frame(line) or _SOURCE_LINE.match(line)), lines[start:]))
    remaining_lines = lines[start + len(message_lines) :]
    stack_lines = takewhile(lambda line: not _CAUSE.match(line) and not _NEXT_ATTEMPT.match(line), remaining_lines)
    stack = list(filter(None, map(_parse_frame, stack_lines)))
    causes = [
        f"Caused by: {cause[1] or next_line.strip()}"
        for line, next_line in pairwise([*remaining_lines, ""])
        if (cause := _CAUSE.match(line))
    ]
    text = "\n".join([_shorten_call_log(dedent("\n".join(message_lines)).strip()), *causes])
    error_type, message = _split_error_type(text)
    frames = [frame for frame in reversed(stack) if _is_project_path(frame.path)]
    statement_lines = _extract_statement_lines(remaining_lines)
    if frames and len(statement_lines) > 1:
        frames[-1] = replace(frames[-1], statement="\n".join(statement_lines))
    return Trace(error_type, message, "".join(statement_lines[-1:]), tuple(frames), len(stack), start)


def _shorten_call_log(message: str) -> str:
    """Reduce Playwright's log of each attempt at an action to what it waited for, and whether that was ever found."""
    error, _, call_log = message.partition("\nCall log:\n")
    steps = [line.strip().removeprefix("- ") for line in call_log.split("\n")]
    awaited_step = next((step for step in steps if step.startswith("waiting for")), steps[0])
    suffix = ", locator resolved" if "locator resolved to" in call_log else ""
    return f"{error}\nCall log: {awaited_step}{suffix}" if call_log else message


def _split_error_type(text: str) -> tuple[str, str]:
    match = _ERROR.match(text.partition("\n")[0])
    return (match[1], text[match.end() :].strip()) if match else ("", text)


@lru_cache(maxsize=1024)  # The runner's frames recur in every failure.
def _parse_frame(line: str) -> Frame | None:
    if len(line) > _MAX_FRAME_LENGTH or not ("at " in line or "@" in line or "❯" in line):
        return None
    if not (match := next(filter(None, (pattern.match(line) for pattern in _FRAME_FORMATS)), None)):
        return None
    path, function = _URL_PREFIX.sub("", match["path"]), _normalize_function(match["function"] or "")
    if position := _POSITION.search(path):
        return Frame(path[: position.start()], function, parse_line_number(position[1]))
    return Frame(path, function)


def _normalize_function(name: str) -> str:
    """Remove the receiver from `name`, because it differs between versions of a runner."""
    function = re.split(r"[. ]", name.partition(" [as ")[0])[-1]
    return "" if function in ("<anonymous>", "eval") else function


def _is_project_path(path: str) -> bool:
    return not _LIBRARY_PATH.search(path) and not _CORE_MODULE.fullmatch(path)


def _extract_statement_lines(lines: Sequence[str]) -> list[str]:
    """Return the marked line of the first code frame, preceded by the lines of its statement that the frame shows.

    In a multi-line `expect(...).toBe(...)`, the marked line is the matcher's, which many assertions share.
    """
    source_lines = []
    for line, next_line in pairwise([*lines, ""]):
        if match := _SOURCE_LINE.match(line):
            source_lines.append(match[2].strip())
            if match[1] or _CARET.match(next_line):
                break
    else:
        return []
    start = len(source_lines) - 1
    while start and _is_continuation("".join(source_lines[start:])):
        start -= 1
    return source_lines[start:]


def _is_continuation(source: str) -> bool:
    return source.startswith((".", ")", "]", "}")) or source.count(")") > source.count("(")
