"""Stack traces of .NET, and the messages that xUnit.net, NUnit and MSTest put above them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.failure import Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, parse_line_number

# The parameter list distinguishes these frames from the JVM's and JavaScript's.
_FRAME = compile_regex(
    r"\s*at ([A-Z][^\s(.]*\.[^\s(]+) ?\((?!Native Method|Unknown Source|native\)|<anon|index \d|\w+\.(?:java|kt)\))"
    r"[^:)]*\)(?:\+\S+)?(?: \[0x\w+\])?(?: in (.+):(?:line )?(\d+))?$"
)
_INNER_TRACE = compile_regex(r"\s*(?:-+ Inner Stack Trace|--\w+Exception$)")
_EXCEPTION = compile_regex(r"\s*((?:\w+\.)+[\w+`]*(?:Exception|Error))(?: \(\w+\))?(?: ?:\s|\s*:?$)")
_PREAMBLE = compile_regex(r"Test method \S+ threw exception:\s*|Xunit\.[\w.]+\.XunitException: |Unhandled exception\. ")
_SOURCE_METHOD = compile_regex(r"<(\w+)>")  # The method from which a state machine or lambda was compiled.
_LIBRARY_NAMESPACE = compile_regex(
    r"(?:System|Xunit|NUnit|TUnit|Moq|NSubstitute|Castle|FluentAssertions|AwesomeAssertions|Shouldly"
    r"|Microsoft\.(?:VisualStudio|Testing|Win32|AspNetCore|Extensions|EntityFrameworkCore|FSharp))\."
)


def parse_dotnet_trace(lines: Sequence[str]) -> Trace | None:
    """Parse `lines` if they contain a frame."""
    frames = {index: match for index, line in enumerate(lines) if "at " in line and (match := _FRAME.match(line))}
    if not frames:
        return None
    header_lines = [line.strip() for line in lines[: next(iter(frames))]]
    type_indexes = (index for index, line in enumerate(header_lines) if _EXCEPTION.match(line))
    start = header_lines.index("Error Message:") + 1 if "Error Message:" in header_lines else next(type_indexes, 0)
    return replace(
        _parse_message(header_lines[start:]),
        frames=_collect_project_frames(lines, frames),
        depth=len(frames),
        error_index=start,
    )


def parse_dotnet_error(lines: Sequence[str]) -> Trace:
    """Parse `lines` that are known to start with an error message, with or without frames."""
    error = _parse_message([line.strip() for line in lines[: _find_message_end(lines)]])
    trace = parse_dotnet_trace(lines)
    return replace(error, frames=trace.frames, depth=trace.depth) if trace else error


def _find_message_end(lines: Sequence[str]) -> int:
    return next((index for index, line in enumerate(lines) if _FRAME.match(line)), len(lines))


def _parse_message(lines: list[str]) -> Trace:
    """Parse the error type and the message, which includes the inner exceptions and so the root cause."""
    text = "\n".join(lines[: lines.index("Stack Trace:")] if "Stack Trace:" in lines else lines).strip()
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :]
    type_match = _EXCEPTION.match(text)
    return Trace(type_match[1], text[type_match.end() :].strip()) if type_match else Trace(message=text)


def _collect_project_frames(lines: Sequence[str], frames: dict[int, re.Match[str]]) -> tuple[Frame, ...]:
    """Return the frames that have a source path, which only the project's assemblies do. Inner exceptions come last."""
    traces: list[list[Frame]] = [[]]
    for index, line in enumerate(lines):
        if (call := frames.get(index)) and call[2] and not _LIBRARY_NAMESPACE.match(call[1]):
            traces[-1].append(Frame(call[2], _normalize_method(call[1]), parse_line_number(call[3])))
        elif _INNER_TRACE.match(line):
            traces.append([])
    return tuple(frame for trace in traces for frame in reversed(trace))


def _normalize_method(call: str) -> str:
    source_method = _SOURCE_METHOD.search(call)
    return source_method[1] if source_method else call.partition("[")[0].rpartition(".")[2]
