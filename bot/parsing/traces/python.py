"""Python's tracebacks, in the formats of the interpreter, pytest and doctest."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from textwrap import dedent

from bot.domain.failure import MAX_OTHER_ERRORS, Failure, FailureKind, Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, combine_traces, parse_line_number

_MAX_STATEMENT_LINES = 10

_LIBRARY_PATH = compile_regex(r"(?:site|dist)-packages/|/lib/(?:python|pypy)[\d.]*/|/Lib/|/lib-python/|^<|\.pyx$")
_IMPORT_ERROR = compile_regex(r"(?:Import|ModuleNotFound|Syntax|Indentation|Tab)Error\b|import file mismatch")
_EXCEPTION = compile_regex(
    r"((?:[\w<>]+\.)*_?[A-Z]\w*|(?:\w+\.)+(?:error|timeout|gaierror)|error|timeout)(?::(?: |$)|$)"
)
_NATIVE_FRAME = compile_regex(r'(?P<margin>[ |]*)File "(?P<path>.+)", line (?P<line>\d+)(?:, in (?P<function>.+))?$')
_PYTEST_FRAME = compile_regex(
    r"(?P<path>(?:[A-Za-z]:)?[^\s:>][^:]*\.\w+|<[^>]+>):(?P<line>\d+):(?: in (?P<function>\S+)| [\w.]+)?$"
)
_DEFINITION = compile_regex(r"\s*(?:async )?def (\w+)")
_POSITION_MARKER = compile_regex(r"[\s|]*[~^]+$")
_ELIDED_LINES = compile_regex(r"[\s|]*(?:\.\.\.<\d+ lines>|\[Previous line repeated)")
_CHAIN_SEPARATORS = ("During handling of the above", "The above exception was")
_GROUP_SEPARATOR = compile_regex(r"\s*\+(?:-\+)?-{16}")
_GROUP_MARGIN = compile_regex(r"^\s*\| ?")
_DOCTEST_REPORT = ("Expected:", "Expected nothing", "Differences (", "Exception raised:", "UNEXPECTED EXCEPTION:")
_DOCTEST_EXAMPLE = compile_regex(r"^(?:[\d?]{3,} +>>> |Failed example:\n +)(.*)", re.MULTILINE)

type _TracebackParser = Callable[[Sequence[str]], Trace | None]


def parse_python_trace(lines: Sequence[str]) -> Trace | None:
    """Parse the exception that failed the test, with its causes and the other members of its exception group."""
    if trace := _parse_chain(lines, _parse_pytest_traceback) or _parse_doctest_report(lines):
        return trace
    trace = _parse_chain(lines, _parse_native_traceback)
    return combine_traces([trace, *_parse_group_members(lines)]) if trace else None


def parse_python_exception(text: str) -> Trace:
    """Parse `ValueError: message`, or pytest's bare `assert 1 == 2`."""
    if match := _EXCEPTION.match(text.partition("\n")[0]):
        return Trace(match[1], text[match.end() :].strip())
    return Trace("AssertionError" if text.startswith("assert") else "", text.strip())


def mark_import_error(failure: Failure) -> Failure:
    """Return the `failure` of a module that could not be loaded as a build error, if an import or its syntax failed."""
    return replace(failure, kind=FailureKind.BUILD) if _IMPORT_ERROR.match(failure.headline) else failure


def _parse_chain(lines: Sequence[str], parse_traceback: _TracebackParser) -> Trace | None:
    """Parse the last traceback in `lines`, with those that precede it as its causes."""
    starts = [index + 1 for index, line in enumerate(lines) if line.startswith(_CHAIN_SEPARATORS)]
    sections = list(pairwise([0, *starts, len(lines) + 1]))[-MAX_OTHER_ERRORS:]
    traces = [(start, trace) for start, end in sections if (trace := parse_traceback(lines[start : end - 1]))]
    if not traces:
        return None
    start, last_trace = traces.pop()
    causes = tuple(trace.build_error_detail() for _, trace in reversed(traces))
    return replace(last_trace, error_index=start + last_trace.error_index, causes=causes)


def _parse_group_members(lines: Sequence[str]) -> Iterator[Trace]:
    """Parse the members of an exception group."""
    separators = [index for index, line in enumerate(lines) if "+-" in line and _GROUP_SEPARATOR.match(line)]
    for start, end in list(pairwise([*separators, len(lines)]))[-2 * MAX_OTHER_ERRORS :]:
        section = [_GROUP_MARGIN.sub("", line) for line in takewhile(_GROUP_MARGIN.match, lines[start + 1 : end])]
        trace = _parse_chain(section, _parse_native_traceback) or parse_python_exception("\n".join(section))
        if trace.error_type and not trace.error_type.endswith("ExceptionGroup"):
            yield trace


def _parse_doctest_report(lines: Sequence[str]) -> Trace | None:
    """Parse a doctest failure. The failed example is the last one above the report."""
    start = next((index for index, line in enumerate(lines) if line.startswith(_DOCTEST_REPORT)), 0)
    examples = _DOCTEST_EXAMPLE.findall("\n".join(lines[:start]))
    if not examples:
        return None
    message_lines = takewhile(lambda line: line and not line.startswith(("----", "****")), lines[start:])
    return Trace("DocTestFailure", "\n".join(message_lines), examples[-1], depth=1, error_index=start)


def _parse_pytest_traceback(lines: Sequence[str]) -> Trace | None:
    """Parse a traceback whose error is the last block of `E` lines."""
    error_indexes = [index for index, line in enumerate(lines) if line.startswith("E  ") or line == "E"]
    if all(lines[index] == "E" for index in error_indexes):
        return None
    start = end = error_indexes.pop()
    while error_indexes and error_indexes[-1] == start - 1:
        start = error_indexes.pop()
    text = dedent("\n".join(line[1:] for line in lines[start : end + 1])).strip("\n")
    if _NATIVE_FRAME.match(text.partition("\n")[0]) and (syntax_error := _parse_native_traceback(text.split("\n"))):
        text = f"{syntax_error.error_type}: {syntax_error.message}"
    return _build_trace(text, _parse_pytest_frames(lines), start)


def _parse_pytest_frames(lines: Sequence[str]) -> list[Frame]:
    """Parse the entries of a traceback. A long entry has its source above its location, and a short one below."""
    frames, function, statement = [], "", ""
    for index, line in enumerate(lines):
        following_lines = lines[index + 1 : index + _MAX_STATEMENT_LINES]
        if line.startswith(">"):
            statement = statement or _join_statement([f" {line[1:]}", *following_lines], " ")
        elif line.startswith((" ", "def ", "async def ")):
            if not function and (definition := _DEFINITION.match(line)):
                function = definition[1]
        elif not line.startswith("E ") and (match := _PYTEST_FRAME.match(line)):
            if match["function"]:
                function, statement = match["function"], _join_statement(following_lines, "")
            frames.append(Frame(match["path"], function, parse_line_number(match["line"]), statement))
            function = statement = ""
    return [*frames, Frame("", function, statement=statement)] if statement else frames


def _parse_native_traceback(lines: Sequence[str]) -> Trace | None:
    """Parse the last traceback in the interpreter's format."""
    frames: list[Frame] = []
    last_index, margin = None, ""
    for index, line in enumerate(lines):
        if line.endswith("Traceback (most recent call last):"):
            frames = []
        elif match := _NATIVE_FRAME.match(line):
            last_index, margin = index, match["margin"]
            statement = _join_statement(lines[index + 1 : index + _MAX_STATEMENT_LINES], f"{margin} ")
            frames.append(Frame(match["path"], match["function"] or "", parse_line_number(match["line"]), statement))
    if last_index is None:
        return None
    end_indexes = (index for index in range(last_index + 1, len(lines)) if not lines[index].startswith(margin or " "))
    error_index = next(end_indexes, len(lines))
    error_lines = takewhile(lambda line: not _GROUP_SEPARATOR.match(line), lines[error_index:])
    return _build_trace("\n".join(line.removeprefix(margin[:-2]) for line in error_lines), frames, error_index)


def _join_statement(lines: Iterable[str], margin: str) -> str:
    """Join the first statement of `lines`, which continues while a bracket is open and a line starts with `margin`."""
    parts: list[str] = []
    bracket_depth = 0
    for line in lines:
        if line.startswith("E  ") or any(end.match(line) for end in (_NATIVE_FRAME, _PYTEST_FRAME, _ELIDED_LINES)):
            break
        if (parts and bracket_depth <= 0) or not line.startswith(margin):
            break
        if not _POSITION_MARKER.match(line):
            parts.append(line.removeprefix(margin).strip())
            bracket_depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
    return "\n".join(parts)


def _build_trace(error_text: str, frames: list[Frame], error_index: int) -> Trace:
    project_frames = [frame for frame in frames if not _LIBRARY_PATH.search(frame.path.replace("\\", "/"))]
    # If the project itself is installed in site-packages, its tests are recognized by name.
    project_frames = project_frames or [frame for frame in frames if frame.function.startswith("test")]
    return replace(
        parse_python_exception(error_text),
        statement=project_frames[-1].statement.partition("\n")[0] if project_frames else "",
        frames=tuple(frame for frame in project_frames if frame.path),
        depth=len(frames),
        error_index=error_index,
    )
