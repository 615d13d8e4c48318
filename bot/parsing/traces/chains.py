"""Logic shared by the JVM's and .NET's traces: wrapped exceptions, and tests that are methods of a class."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain.failure import Failure
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace

_LINES_ABOVE_CAUSE = 5  # Above the part of a long message that is truncated.
_WORD = compile_regex(r"\w+")


def append_root_cause(outer: Trace, root: Trace) -> Trace:
    """Add the first line and the innermost frame of `root` to `outer`, whose own text is the same for any cause."""
    lines = outer.message.splitlines()
    cause = ": ".join(filter(None, ("Caused by", root.error_type, root.message.partition("\n")[0])))
    lines.insert(_LINES_ABOVE_CAUSE, cause)
    return replace(outer, message="\n".join(lines), frames=outer.frames + root.frames[-1:])


def build_test_method_failure(trace: Trace, test: str | None, lines: Sequence[str], line: int | None) -> Failure:
    return trace.build_failure(test, lines, line, find_test_method_file(trace, test))


def find_test_method_file(trace: Trace, test: str | None) -> str | None:
    """Return the path of the frame that is named after the class of `test`, or else after its method."""
    name_tokens = _WORD.findall(test or "")
    class_paths = (frame.path for frame in trace.frames if _get_file_stem(frame.path) in name_tokens)
    method_paths = (frame.path for frame in trace.frames if frame.function in name_tokens[-1:])
    return next(class_paths, None) or next(method_paths, None)


def _get_file_stem(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].partition(".")[0]
