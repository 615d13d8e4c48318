"""Parsing a pasted error that has no heading of a runner, and possibly no stack trace."""

import re
from dataclasses import replace

from bot.parsing.fallback import is_error_line
from bot.parsing.names import compute_test_key, tokenize_test_name
from bot.parsing.runners.tap_diagnostics import build_tap_trace, parse_tap_diagnostics
from bot.parsing.traces.dotnet import parse_dotnet_error
from bot.parsing.traces.ginkgo import parse_ginkgo_v1_error
from bot.parsing.traces.java import parse_java_error
from bot.parsing.traces.javascript import parse_javascript_error
from bot.parsing.traces.parser import parse_trace
from bot.parsing.traces.php import parse_php_error
from bot.parsing.traces.python import parse_python_exception
from bot.parsing.traces.ruby import parse_ruby_error
from bot.parsing.traces.trace import Trace

_OUTPUT_END = re.compile(
    r"-+ (?:>> begin captured|Captured )|(?:Error: )?Process completed with|[-=]{70}$|=+ short test summary"
)
# Captions that runners, IDEs and CI pages put around an error.
_CAPTION = re.compile(
    r"\s*(?:(?:Error |Result )?Message:?|(?:Result )?Stack ?[Tt]race:?|\.{3}|\[\.{3}\]|…|Regression|Took [\d.]+ \w+\.?"
    r"|Failing for the past .*|Test method \S+ threw exception:|\S+ \[FAIL\]|Failed \S+ \[.*\])\s*$"
)
_MAX_BARE_MESSAGE_LINES = 6
_ERROR_WORD = re.compile(
    r"(?i)\b(?:errors?|fail(?:ed|ure)|(?:un)?expected|want(?:ed)?|got|should|not|cannot|unable"
    r"|mismatch|timed out|timeout"
    r"|refused|exceeded|denied)\b"
)
_COMMAND_OR_INTRODUCTION = re.compile(r".*:$|\s*(?:[$>#] |\./|while |for |\S+ (?:\S+ )*--?[a-z]|https?://)")
_TAP_FIELD = re.compile(r"\s*(?:stack: \|-$|failureType: '|code: 'ERR_TEST_FAILURE'$)")
_GOMEGA_MESSAGE = re.compile(r"\s+<[^<>]+>: ")
_GINKGO_STATE = re.compile(r"^\s*\[(?:FAILED|TIMEDOUT)\] (?!in \[)")
_SOURCE_CODE = re.compile(r"\s*(?:def|class|import|func|fn|public|private|package) |\s*(?:it|test|describe)\(")
_TYPED_ERROR = re.compile(r"\s*(?:[\w.$\\]|::)*?(?:Error|Exception|Failure|Errno::\w+)\b(?: \[\w+\])? ?(?::|$)")
_ASSERTION = re.compile(
    r"\s*(?:assert(?:ion)? \S|Assert\.\w+|Failed asserting |expect\(|thrown: |[Ee]xpect(?:ed|ing)\b|Value of: "
    r"|Time(?:d out|out)\b|Test timeout of |Unexpected error|Received unexpected error|Not equal|panic: |Failed: "
    r"|\[(?:FAILED|TIMEDOUT)\] |Condition never satisfied|Unable to find |Should be |Tensor-likes |Arrays are not )"
)
# The parser for an error without frames, chosen by the style of its first line.
_ERROR_PARSERS = (
    (re.compile(r"[\w.]+Exception : |System\.|Assert\.|Xunit\.|NUnit\."), parse_dotnet_error),
    (re.compile(r"(?:java|javax|org|com|io|net|junit)\.[\w.$]+"), parse_java_error),
    (re.compile(r"\w+\\\w|Failed asserting "), parse_php_error),
    (re.compile(r"\w+::\w+|[Ee]xpected:? (?!.*but was)"), parse_ruby_error),
    (re.compile(r"assert |[a-z_][\w.]*\.\w+(?::|$)|Failed: "), lambda lines: parse_python_exception("\n".join(lines))),
    (re.compile(""), parse_javascript_error),
)


def parse_bare_error(lines: list[str], tests: list[str]) -> Trace | None:
    """Return the first error in `lines`, or None if they have none. `tests` may be named in a line above it."""
    if any(map(_TAP_FIELD.match, lines)):
        return build_tap_trace(parse_tap_diagnostics(lines))
    lines = ["" if _CAPTION.match(line) else line for line in lines]
    start = _find_error_index(lines, tests)
    end = next((i for i, line in enumerate(lines) if i > (start or 0) and _OUTPUT_END.match(line)), len(lines))
    trace = parse_trace(lines[:end])
    if trace.depth or trace.statement or trace.error_type == "panic" or any(line.startswith("E  ") for line in lines):
        return _strip_heading(trace, lines[:end], start, tests)
    if start is None or any(map(_SOURCE_CODE.match, lines)):
        return None
    if any(map(_GOMEGA_MESSAGE.match, lines[start:end])):  # Its description precedes it in the same paragraph.
        start = next((index + 1 for index in reversed(range(start)) if not lines[index].strip()), 0)
        return parse_ginkgo_v1_error(lines[:end], start)
    error_lines = _GINKGO_STATE.sub("", "\n".join(lines[start:end])).strip().split("\n")
    parse_error = next(parser for pattern, parser in _ERROR_PARSERS if pattern.match(error_lines[0]))
    return replace(parse_error(error_lines), error_index=start)


def is_error_start(line: str) -> bool:
    """Return whether `line` starts with an error type or with the wording of a common assertion."""
    return bool(_TYPED_ERROR.match(line) or _ASSERTION.match(line))


def _find_error_index(lines: list[str], tests: list[str]) -> int | None:
    """Return the index of the error. A short block in an issue about `tests` needs only a word that suggests one."""
    indexes = [index for index, line in enumerate(lines) if is_error_start(line) or is_error_line(line)]
    if not indexes and tests and sum(map(bool, lines)) <= _MAX_BARE_MESSAGE_LINES:
        keys = [compute_test_key(tokenize_test_name(test)) for test in tests]
        indexes = [i for i, line in enumerate(lines) if line.strip() and not any(key in line for key in keys)]
        indexes = (
            indexes
            if any(_ERROR_WORD.search(lines[i]) and not _COMMAND_OR_INTRODUCTION.match(lines[i]) for i in indexes)
            else []
        )
    return next(iter(indexes), None)


def _strip_heading(trace: Trace, lines: list[str], error_index: int | None, tests: list[str]) -> Trace:
    """Remove the lines above the error, such as the test's name, with which a trace of no known type starts."""
    first_line, _, rest = trace.message.partition("\n")
    if trace.error_type or not rest.strip():
        return trace
    if any(compute_test_key(tokenize_test_name(test)) in first_line for test in tests):
        heading_end = next((index + 1 for index, line in enumerate(lines) if first_line in line), 0)
        inner_trace = parse_trace(lines[heading_end:])
        return inner_trace if inner_trace.depth == trace.depth else replace(trace, message=rest.strip())
    is_inner_error = error_index and _TYPED_ERROR.match(lines[error_index]) and lines[error_index].strip() in rest
    return parse_trace(lines[error_index:]) if is_inner_error else trace
