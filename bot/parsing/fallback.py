"""Finding the error in output that no parser recognised."""

import re
from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise

from bot.domain.failure import MAX_EXCERPT_LINES, Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.diffs import DIFF_HEADER_PATTERN, list_lines_outside_diffs
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.parser import parse_trace
from bot.parsing.traces.trace import Trace, split_error_type

_MAX_LOOKBEHIND_LINES = 300
_MAX_TRACE_LINES = 100
_MAX_WEIGHT = 4

_KEYWORD = compile_regex(r"err|exception|fa(?:il|tal|ult)|panic|e: |not|unable|denied|exit|\*\*\*|✖|✗|✘")
_ERROR_LINE = compile_regex(
    r"(?:^|: |\] )\s*(?:[\w.]*(?:Error|Exception)|(?:fatal )?error(?:\[\w+\]| \w+\d)?|ERROR|FATAL|fatal|panic|E): "
    r"|^\[ERROR\] \S|^npm (?:ERR!|error) |: command not found|Segmentation fault|^\S*make\S*: \*\*\* "
)
_ERROR_WORD = compile_regex(
    r"\b(?:errors?|fail(?:ed|ures?|ing|s)?|fatal|cannot|could not|unable|denied|not found)\b|[✖✗✘]", re.I
)
_FAILED = compile_regex(r"\bFAIL(?:ED|URE)?\b|(?<!\b0 )\bfailed\b(?![=:] ?0)")
# These lines only report that an earlier command failed.
_DERIVED_ERROR = compile_regex(
    r"exit(?:ed with| code| status)|non-zero|make\S*: \*\*\* |^npm (?:ERR!|error)|\b(?:0|no) (?:errors?|fail)"
    r"|\[Help \d\]|Re-run Maven|full stack trace|more information about|\bwarn(?:ing)?\b|^Finished: "
    r"|^info |Total time: |you can resume the build|They have been ignored|^Caused by: org\.gradle",
    re.I,
)


def extract_most_likely_error(end: LineCursor, first_line: int, earlier_excerpt: str = "") -> Failure:
    """Return the most likely error between `first_line` and `end`. `earlier_excerpt` is another possible cause."""
    numbered_lines = list_lines_outside_diffs(end, max(0, end.line_number - first_line), _MAX_LOOKBEHIND_LINES)
    lines = [line for _, line in numbered_lines]
    best_index = _find_best_line(lines)
    trace = parse_trace(lines[max(0, best_index - _MAX_TRACE_LINES) : best_index + 1])
    if not trace.depth or trace.error_index != min(best_index, _MAX_TRACE_LINES):
        trace = Trace(*split_error_type(lines[best_index].strip()))
    failure = replace(trace, error_index=best_index).build_failure(None, lines, numbered_lines[best_index][0])
    return replace(failure, excerpt=_build_excerpt(lines, best_index, earlier_excerpt))


def ends_with_error(end: LineCursor, strict: bool) -> bool:
    """Return whether output without an exit status ends like a failed command's. `strict` requires an error line."""
    if strict:
        lines = [
            line for line in (*end.peek_lines_before(limit=20), end.text) if line and not line.startswith((" ", "\t"))
        ]
        return any(_ERROR_LINE.search(line[:500]) for line in lines[-3:])
    lines = [line for line in (*end.peek_lines_before(limit=MAX_EXCERPT_LINES), end.text) if line]
    return any(map(is_error_line, lines)) or any(_FAILED.search(line[:500]) for line in lines[-3:])


def _build_excerpt(lines: list[str], best_index: int, earlier_excerpt: str) -> str:
    """Return the lines around `best_index`, the first error and the last lines, because the choice may be wrong."""
    nonblank_indexes = [index for index, line in enumerate(lines) if line.strip()]
    position = bisect_left(nonblank_indexes, best_index)
    first_error_position = next(
        (n for n, index in enumerate(nonblank_indexes[:position]) if is_error_line(lines[index])), position
    )
    excerpt_lines = earlier_excerpt.split("\n")[2:8] if earlier_excerpt else []
    preferred_indexes = [
        *nonblank_indexes[position : position + 8],
        *nonblank_indexes[max(0, position - 4) : position],
        *nonblank_indexes[-7:],
        *nonblank_indexes[first_error_position : first_error_position + 5],
    ]
    preferred_indexes += reversed(nonblank_indexes[max(0, position - MAX_EXCERPT_LINES) : position])
    selected_indexes = sorted(list(dict.fromkeys(preferred_indexes))[: MAX_EXCERPT_LINES - len(excerpt_lines) - 3])
    for previous_index, index in pairwise([-1, *selected_indexes]):
        has_gap = any(lines[previous_index + 1 : index]) and bool(excerpt_lines)
        excerpt_lines += ["", lines[index]] if has_gap else [lines[index]]
    return "\n".join(excerpt_lines)


def is_error_line(line: str) -> bool:
    """Return whether `line` states an error, rather than reporting that an earlier command failed."""
    return _compute_weight(line) == _MAX_WEIGHT


def _find_best_line(lines: list[str]) -> int:
    """Return the index of the line with the highest weight, less a penalty for its distance from the end."""
    best_index, best_weight = len(lines) - 1, float("-inf")
    for distance, line in enumerate(reversed(lines)):
        penalty = distance / (2 * MAX_EXCERPT_LINES)
        if _MAX_WEIGHT - penalty <= best_weight:
            break
        if (weight := _compute_weight(line) - penalty) > best_weight:
            best_index, best_weight = len(lines) - 1 - distance, weight
    return best_index


def _compute_weight(line: str) -> float:
    line = line[:500]
    if not line.strip():
        return -10
    if line.startswith(("diff ", "--- ", "Diff in ")) and DIFF_HEADER_PATTERN.match(line):
        return 0.9  # Only the lack of any error makes the changed file the best explanation.
    if not _KEYWORD.search(line.lower()) and line[:5].lower() != "info ":  # A fast path for most lines.
        return 0
    if _DERIVED_ERROR.search(line):
        return -0.5
    return _MAX_WEIGHT if _ERROR_LINE.search(line) else 1 if _ERROR_WORD.search(line) else 0
