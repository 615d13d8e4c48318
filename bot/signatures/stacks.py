"""Normalization and comparison of where an error was raised: its statement and the project's frames."""

import re
from dataclasses import dataclass
from itertools import dropwhile

from bot.domain.failure import Frame
from bot.parsing.lazy_regex import compile_regex

_OUTER_FRAME_COUNT = 2  # The test, and the function that it was calling.

_GENERATED_SUFFIX = compile_regex(r"(\$|\.func|\.gowrap|__)[\d_.]+")
_BLOCKING_CALL = compile_regex(r"wait|acquire|lock|\.(?:join|get|result|recv\w*|accept|read\w*)\(", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Stack:
    statement: str
    frames: tuple[Frame, ...]  # Outermost first.
    is_interrupted: bool  # A timeout stopped the thread, so its innermost frames are arbitrary.
    has_cause_frame: bool  # The innermost frame may be the root cause's.


def build_stack(statement: str, frames: tuple[Frame, ...], *, is_timeout: bool, has_cause_frame: bool) -> Stack:
    """Normalize `statement` and `frames`. `is_timeout` means that the runner's timeout raised the error.

    Each function is kept once, because the depth of a recursion or a retry loop varies. Java's proxies are removed,
    because they wrap a call on some paths only.
    """
    callers = [frame for frame in frames[:-1] if frame.function != "invoke" or not frame.path.endswith(".java")]
    distinct: dict[tuple[str, str], Frame] = {}
    for frame in map(_normalize_frame, [*frames[-1:], *reversed(callers)]):
        distinct.setdefault((frame.path, frame.function), frame)
    is_interrupted = is_timeout and not _BLOCKING_CALL.search(statement)
    return Stack(_normalize_statement(statement), tuple(reversed(distinct.values())), is_interrupted, has_cause_frame)


def is_same_stack(first: Stack, second: Stack) -> bool:
    """Return whether the two agree in every part that both have. A fragment may lack some of the frames."""
    if are_equal_or_absent(first.statement, second.statement) and _have_same_inner_frames(first.frames, second.frames):
        return True
    if first.is_interrupted or second.is_interrupted:
        return _have_same_outer_frames(first.frames, second.frames)
    return _is_excerpt(*sorted((first, second), key=lambda stack: (len(stack.frames), stack.has_cause_frame)))


def is_same_assertion(first: Stack, second: Stack) -> bool:
    """Return whether two stacks that match are known to end in one statement, by its source or by its line."""
    lines = [stack.frames[-1].line if stack.frames else None for stack in (first, second)]
    return bool(first.statement and second.statement) or (lines[0] is not None and lines[0] == lines[1])


def are_equal_or_absent(first: str, second: str) -> bool:
    return first == second or not first or not second


def get_file_name(path: str) -> str:
    """Return `path` without its directories, which depend on the checkout."""
    return path.replace("\\", "/").rpartition("/")[2]


def _have_same_inner_frames(first: tuple[Frame, ...], second: tuple[Frame, ...]) -> bool:
    return all(map(_is_same_frame, reversed(first), reversed(second), strict=False))


def _have_same_outer_frames(first: tuple[Frame, ...], second: tuple[Frame, ...]) -> bool:
    """Return whether both tests were at one line, or in one call."""
    if not first or not second or not _is_same_frame(first[0], second[0]):
        return False
    is_same_line = first[0].line is not None and first[0].line == second[0].line
    return is_same_line or all(map(_is_same_frame, first[:_OUTER_FRAME_COUNT], second, strict=False))


def _is_excerpt(part: Stack, whole: Stack) -> bool:
    """Return whether `part` is `whole` without the root cause's frame, or with other inner frames left out.

    The latter requires the same call site, because another call to a shared helper is another failure.
    """
    if len(part.frames) == len(whole.frames) and part.has_cause_frame == whole.has_cause_frame:
        return False
    lacks_cause = whole.has_cause_frame and not part.has_cause_frame and len(whole.frames) > 1
    if lacks_cause and _have_same_inner_frames(part.frames, whole.frames[:-1]):
        return True
    if not part.frames:
        return any(part.statement and frame.statement.startswith(part.statement) for frame in whole.frames)
    remaining_frames = dropwhile(lambda frame: not _is_same_call_site(part.frames[0], frame), whole.frames)
    return all(any(_is_same_frame(frame, candidate) for candidate in remaining_frames) for frame in part.frames)


def _is_same_call_site(first: Frame, second: Frame) -> bool:
    is_same_line = first.line is not None and first.line == second.line
    return _is_same_frame(first, second) and (is_same_line or bool(first.statement and second.statement))


def _is_same_frame(first: Frame, second: Frame) -> bool:
    """Compare two frames, but not their lines, which move. A source may show only some lines of a statement."""
    return (
        are_equal_or_absent(first.path, second.path)
        and are_equal_or_absent(first.function, second.function)
        and (first.statement in second.statement or second.statement in first.statement)
    )


def _normalize_frame(frame: Frame) -> Frame:
    function = _GENERATED_SUFFIX.sub(r"\1", frame.function)
    return Frame(get_file_name(frame.path), function, frame.line, _normalize_statement(frame.statement))


def _normalize_statement(statement: str) -> str:
    """Remove whitespace and comments from `statement`."""
    lines = (line.partition("  #")[0] for line in statement.split("\n"))
    return "".join("".join(lines).split()).rstrip(";")
