"""Rust's panics, in the formats before and since 1.73, with their backtraces."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from bot.domain.failure import MAX_OTHER_ERRORS, Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, combine_traces, parse_line_number

RUST_PANIC_PATTERN = compile_regex(r"thread '([^']*)'(?: \(\d+\))? panicked at (.*)")

_MESSAGE_END = compile_regex(
    r"\s*(?:note: [Rr]un with|stack backtrace:|thread '|failures:$|FAILED$|error: test failed|test \S+ \.\.\. |---- )"
)
_CURRENT_FORMAT = compile_regex(r"(?P<path>[^'].*?):(?P<line>\d+):\d+:\s*(?P<message>.*)", re.DOTALL)
_OLD_FORMAT = compile_regex(r"'(?P<message>.*)', (?P<path>[^\n']+?):(?P<line>\d+)(?::\d+)?$", re.DOTALL | re.MULTILINE)
_OLD_COMPARISON = compile_regex(
    r"assertion failed: `\((left \S+ right)\)`\s+left: `(.*)`,\s+right: `(.*?)`(: .*)?$", re.DOTALL
)
_CALL = compile_regex(r"\s*\d+: +(?:0x[0-9a-f]+ - )?(.+?)(?:::h[0-9a-f]{16})?$")
_LOCATION = compile_regex(r"\s*at (?:\.[/\\])?(.+?):(\d+)(?::\d+)?$")
_PROPAGATED_PANIC = compile_regex(r"\bAny\b|scoped thread panicked|JoinError::Panic|PoisonError")
_LIBRARY_PATH = compile_regex(
    r"^/rustc/|\.cargo[/\\]|\.rustup[/\\]|/cargo/(?:registry|git)/|^(?:src/)?lib(?:std|core|test)/|^library/"
)


def parse_rust_trace(lines: Sequence[str]) -> Trace | None:
    """Parse the first panic, with those of other threads as further errors."""
    starts = [index for index, line in enumerate(lines) if RUST_PANIC_PATTERN.search(line)]
    sections = list(pairwise([*starts, len(lines)]))[: MAX_OTHER_ERRORS + 1]
    if not sections:
        return None
    trace = combine_traces(_parse_panic(lines[start:end], start) for start, end in sections)
    other_errors = (
        replace(error, is_incidental=bool(_PROPAGATED_PANIC.search(error.message))) for error in trace.other_errors
    )
    return replace(trace, other_errors=tuple(other_errors))


def _parse_panic(lines: Sequence[str], error_index: int) -> Trace:
    continuation = takewhile(lambda line: not _MESSAGE_END.match(line), lines[1:100])
    text = "\n".join([lines[0].partition(" panicked at ")[2], *map(str.strip, continuation)])[:8000]
    if match := _CURRENT_FORMAT.match(text):
        message = match["message"].partition("\n\n\n")[0].strip()
    elif match := _OLD_FORMAT.match(text):
        message = _convert_old_comparison(match["message"])
    else:
        message = text.strip()
    location = Frame(match["path"], line=parse_line_number(match["line"])) if match else None
    backtrace = _parse_backtrace(lines)
    return Trace("panic", message, "", _select_project_frames(backtrace, location), 1 + len(backtrace), error_index)


def _select_project_frames(backtrace: list[Frame], location: Frame | None) -> tuple[Frame, ...]:
    """Return the project's frames. With or without a `backtrace`, they end in the file of the panic's `location`."""
    distinct = {(frame.path, frame.function): frame for frame in backtrace if not _LIBRARY_PATH.search(frame.path)}
    frames = list(distinct.values())
    if not location or _LIBRARY_PATH.search(location.path):
        return tuple(frames)
    while frames and not location.path.endswith(frames[-1].path) and not frames[-1].path.endswith(location.path):
        frames.pop()
    return (*frames[:-1], replace(frames[-1], line=location.line)) if frames else (location,)


def _convert_old_comparison(message: str) -> str:
    if match := _OLD_COMPARISON.match(message):
        return f"assertion `{match[1]}` failed{match[4] or ''}\nleft: {match[2]}\nright: {match[3]}"
    return message


def _parse_backtrace(lines: Sequence[str]) -> list[Frame]:
    """Parse the frames in `lines`, outermost first."""
    return [
        Frame(location[1], call[1].partition("::{")[0], parse_line_number(location[2]))
        for previous_line, line in pairwise(lines)
        if (location := _LOCATION.match(line)) and (call := _CALL.match(previous_line))
    ][::-1]
