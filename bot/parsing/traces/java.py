"""Stack traces of the JVM: Java's, Kotlin's, Groovy's and Scala's."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile

from bot.domain.failure import MAX_OTHER_ERRORS, Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.chains import append_root_cause
from bot.parsing.traces.trace import Trace, combine_traces, parse_line_number

# The prefix is a module or class loader, such as `java.base/` or `app//`.
_FRAME = compile_regex(
    r"\s*at (?:[\w.@-]*/){0,2}(?P<class>[\w$.]+)(?:/\w+)?\.(?P<method>[^.(]+)"
    r"\((?:(?P<file>[\w$ -]+\.(?:java|kts?|groovy|gradle|scala|clj))(?::(?P<line>\d+))?"
    r"|(?P<unknown_source>Unknown Source)|Native Method|[<\[])"
)
_EXCEPTION = compile_regex(
    r"\s*(?:Exception in thread \".*\" |(?P<code>[A-Z_]+ ))?(?P<type>(?:[a-z][\w$]*\.)+[A-Z][\w$]*)"
    r"(?::(?: |$)|(?:(?<=Error)|(?<=Exception)|(?<=Failure))(?=$|\())"
)
_CAUSE = compile_regex(r"(\s*)Caused by:(.*)")
# Other suppressed exceptions, such as an `IOException` from `close`, mostly follow from the first one.
_SUPPRESSED_ERROR = compile_regex(
    r"\s*Suppressed: [\w.]*(?:Assert|Comparison|NullPointer|ClassCast|IllegalArgument|OutOfBounds|NoSuch)"
)
_ASSERTION_CALL = compile_regex(r"\.(assert[A-Z]\w*|fail)\(")
_SHORT_FORMAT = compile_regex(r"\s*(?:Caused by: )?((?:[a-z][\w$]*\.)+[A-Z][\w$]*)(?: at (\S+?):-?(\d+))?$")
_LIBRARY_CLASS = compile_regex(
    r"(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala|groovy|clojure|junit|worker|__randomizedtesting|reactor"
    r"|android|androidx\.test"
    r"|org\.(?:junit|opentest4j|testng|hamcrest|assertj|mockito|easymock|powermock|awaitility|spockframework|scalatest"
    r"|gradle|robolectric|testcontainers|springframework|codehaus|apache\.(?:maven|groovy|tools\.ant))"
    r"|io\.(?:kotest|mockk|netty|cucumber)|net\.bytebuddy|com\.(?:google\.common|intellij|carrotsearch))\."
)

type _FramesByIndex = dict[int, tuple[Frame, ...]]  # The tuple is empty for a library's frame.


def parse_java_trace(lines: Sequence[str]) -> Trace | None:
    """Parse the exception that failed the test, with its root cause and its suppressed errors."""
    frames = _parse_frames(lines)
    if not frames:
        return _parse_short_format(lines)
    first_frame_index = next(iter(frames))
    starts = (index for index in range(first_frame_index) if _EXCEPTION.match(lines[index]))
    trace = _parse_exception(lines, next(starts, max(0, first_frame_index - 1)), frames)
    if len(lines) - first_frame_index == len(frames):  # Only frames follow.
        return trace
    if root_index := _find_root_cause(lines, first_frame_index):
        trace = append_root_cause(trace, _parse_exception(lines, root_index, frames))
    return combine_traces([trace, *islice(_parse_suppressed_errors(lines, frames), MAX_OTHER_ERRORS)])


def parse_java_error(lines: Sequence[str]) -> Trace:
    """Parse `lines` that are known to contain one exception, with or without frames."""
    return parse_java_trace(lines) or Trace(*_split_error_type("\n".join(lines)))


def _parse_frames(lines: Sequence[str]) -> _FramesByIndex:
    """Parse each frame of `lines`, except those that are part of the message."""
    frames, is_in_thread_dump, is_in_soft_assertion = {}, False, False
    for index, line in enumerate(lines):
        if "at " in line and (project_frames := _parse_frame(line)) is not None:
            if not is_in_thread_dump and not is_in_soft_assertion:
                frames[index] = project_frames
            is_in_soft_assertion = False
        elif line.lstrip().startswith("-- failure "):  # AssertJ ends each with its location.
            is_in_soft_assertion = True
        elif not line.lstrip().startswith("- "):  # A lock that the dumped thread holds.
            is_in_thread_dump = "java.lang.Thread.State:" in line
    return frames


@lru_cache(maxsize=1024)  # The frameworks' frames recur in every failure.
def _parse_frame(line: str) -> tuple[Frame, ...] | None:
    """Return the project's frame in `line`, an empty tuple for a library's frame, or None if `line` is no frame.

    The path is relative to the source root. A class without a source file was either compiled without debugging
    information, or generated.
    """
    if not (match := _FRAME.match(line)):
        return None
    has_source = match["file"] or (match["unknown_source"] and "$" not in match["class"])
    if not has_source or _LIBRARY_CLASS.match(match["class"]):
        return ()
    *package, class_name = match["class"].split(".")
    path = "/".join([*package, match["file"] or f"{class_name}.java"])
    return (Frame(path, match["method"], parse_line_number(match["line"])),)


def _parse_short_format(lines: Sequence[str]) -> Trace | None:
    """Parse Gradle's short format: one line for each exception, with its type and at most a location."""
    if not any(" at " in line for line in lines[:4]):
        return None
    chain = [
        Trace(match[1], frames=(Frame(match[2], line=parse_line_number(match[3])),) if match[2] else (), depth=1)
        for match in filter(None, takewhile(bool, map(_SHORT_FORMAT.match, filter(None, lines))))
    ]
    return append_root_cause(chain[0], chain[-1]) if len(chain) > 1 else next(iter(chain), None)


def _find_root_cause(lines: Sequence[str], first_frame_index: int) -> int | None:
    """Return the index of the last cause.

    A suppressed exception's causes are indented like frames. So are all of Gradle's, whose type is on the next line.
    """
    margin = max(1, len(lines[first_frame_index]) - len(lines[first_frame_index].lstrip()))
    for index in range(len(lines) - 1, first_frame_index, -1):
        if "Caused by:" in lines[index] and (cause := _CAUSE.match(lines[index])):
            if not cause[2]:
                return index + 1
            if len(cause[1]) < margin:
                return index
    return None


def _parse_suppressed_errors(lines: Sequence[str], frames: _FramesByIndex) -> Iterator[Trace]:
    """Yield the errors that JUnit adds to the first one, such as those of `@AfterEach` methods."""
    if any("MultipleFailuresError" in line for line in lines[: next(iter(frames))]):
        return  # The message of `assertAll` lists them.
    for index, line in enumerate(lines):
        if "Suppressed: " in line and _SUPPRESSED_ERROR.match(line):
            yield _parse_exception(lines, index, frames)


def _parse_exception(lines: Sequence[str], start: int, frames: _FramesByIndex) -> Trace:
    first_index = end = next((index for index in frames if index >= start), start + 1)
    while end in frames:
        end += 1
    header = "\n".join(lines[start:first_index]).strip().removeprefix("Caused by:").removeprefix("Suppressed:")
    project_indexes = [index for index in range(first_index, end) if frames[index]]
    project_frames = tuple([frames[index][0] for index in reversed(project_indexes)])
    callee_line = lines[project_indexes[0] - 1] if project_indexes and project_indexes[0] > first_index else ""
    assertion = match[1] if (match := _ASSERTION_CALL.search(callee_line)) else ""
    return Trace(*_split_error_type(header), "", project_frames, len(frames), start, assertion)


def _split_error_type(text: str) -> tuple[str, str]:
    text = text.strip()
    match = _EXCEPTION.match(text.partition("\n")[0])
    return (match["type"], ((match["code"] or "") + text[match.end() :]).strip()) if match else ("", text)
