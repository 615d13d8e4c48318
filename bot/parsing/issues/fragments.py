"""Parsing one block of pasted output, which may lack the lines that identify its runner."""

import re
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind, Frame
from bot.parsing.fallback import is_error_line
from bot.parsing.issues.bare_errors import parse_bare_error
from bot.parsing.logs import parse_log
from bot.parsing.names import is_same_test, tokenize_test_name
from bot.parsing.runners.maven_names import parse_surefire_summary, strip_log_level
from bot.parsing.traces.trace import Trace

_NEW_TRACE = re.compile(r"(?<!exception:\n\n)(?<!occurred:\n\n)^(?=Traceback \(most recent)", re.MULTILINE)
_SUREFIRE_ENTRY = re.compile(r"[A-Z]\w*\.\S+:\d+(?:->\S+)? \S| » |\w\([\w.]+\.[A-Z]\w*\): \S")
_GO_TEST_FRAME = re.compile(r"\.(Test[A-Z_]\w*)(?:\.func[\d.]+)?\(\)$", re.MULTILINE)
_TEST_FUNCTION = re.compile(r"[Tt]est[_A-Z0-9]\w*")
_TEST_CLASS_FILE = re.compile(
    r"(?:.*[/\\])?([A-Z]\w*(?:Tests?|IT|ITCase|TestCase)|Test[A-Z]\w*)\.(?:java|kt|cs|groovy)"
)
# The lines of a trace that name its test: testify's field, a Rust thread, and a frame of GoogleTest.
_NAMED_TEST = re.compile(
    r"^\s*Test: *\t(\S+)$|thread '((?:\w+::)+\w+|test_\w+)'|\b([A-Z][A-Za-z\d]*)_(\w+)_Test::TestBody", re.MULTILINE
)


def parse_log_fragment(lines: list[str], tests: list[str]) -> list[Failure]:
    """Return the failures in `lines`. `tests` are the issue's tests, used if the output names none.

    A test that `lines` name without an error is returned too, because the next block may have its error.
    """
    log_failures = parse_log(["\n".join(lines).encode(errors="replace")], has_failed=True).failures
    test_failures = [failure for failure in log_failures if failure.test]
    if any(failure.headline or failure.statement for failure in test_failures):
        return [replace(failure, test=_find_go_subtest(failure, tests)) for failure in test_failures]
    if summary_failures := _parse_surefire_entries(lines):
        return summary_failures
    tests = [failure.test for failure in test_failures if failure.test] or tests
    parts = [part.split("\n") for part in _NEW_TRACE.split("\n".join(lines))]
    trace_failures = [failure for part in parts for failure in _parse_bare_failures(part, tests)]
    job_failures = [failure for failure in log_failures if not failure.test and failure.kind is not FailureKind.OTHER]
    if any(failure.test and (failure.error_type or failure.frames) for failure in trace_failures) or not job_failures:
        return trace_failures or test_failures
    crashes = [failure for failure in job_failures if failure.kind in (FailureKind.CRASH, FailureKind.TIMEOUT)]
    return job_failures + [replace(crash, test=test) for crash in crashes for test in tests]


def _find_go_subtest(failure: Failure, tests: list[str]) -> str | None:
    """Return the subtest among `tests` if only the frames of a Go crash named the test, which do not show subtests."""
    subtests = (test for test in tests if f"{failure.test}/" in test and failure.kind is not FailureKind.TEST)
    return next(subtests, failure.test)


def _parse_surefire_entries(lines: list[str]) -> list[Failure]:
    """Parse the entries of Surefire's results that were pasted without their heading."""
    entries = parse_surefire_summary([strip_log_level(line) for line in lines])
    return [trace.build_failure(test, [lines[i]]) for i, test, trace in entries if _SUREFIRE_ENTRY.search(lines[i])]


def _parse_bare_failures(lines: list[str], tests: list[str]) -> list[Failure]:
    trace = parse_bare_error(lines, tests)
    if trace is None or not (tests or trace.depth or trace.error_type or any(map(is_error_line, lines))):
        return []
    return [trace.build_failure(test, lines) for test in _select_tests(trace, lines, tests)]


def _select_tests(trace: Trace, lines: list[str], tests: list[str]) -> list[str | None]:
    """Return the tests that `trace` belongs to. A name in the output takes precedence over the issue's `tests`."""
    functions = [re.split(r"[.:#]", frame.function)[-1] for frame in trace.frames]
    if named := _NAMED_TEST.search("\n".join(lines)):
        own_test = ".".join(filter(None, named.groups()))
        return [next((t for t in tests if is_same_test(tokenize_test_name(t), tokenize_test_name(own_test))), own_test)]
    if framed_tests := [test for test in tests if tokenize_test_name(test)[-1] in functions]:
        return [*framed_tests]
    entry = next(filter(_is_test_function, trace.frames), None)
    if entry and not any(entry.function.rpartition(".")[2] in tokenize_test_name(test) for test in tests):
        return [re.sub(r"\.func[\d.]+$", "", entry.function)]
    method = next(filter(None, map(_get_test_method, trace.frames)), None)
    if not tests and (go_frame := _GO_TEST_FRAME.search("\n".join(lines))):  # A race's own frames omit its test.
        return [go_frame[1]]
    return [method] if not tests or (method and all(" " in test or "//" in test for test in tests)) else [*tests]


def _is_test_function(frame: Frame) -> bool:
    return bool(_TEST_FUNCTION.fullmatch(re.split(r"[.:#]", frame.function)[-1])) and frame.function != "TestBody"


def _get_test_method(frame: Frame) -> str | None:
    """Return `Class.method` if `frame` is in a test class, whose test methods need no prefix."""
    test_class = _TEST_CLASS_FILE.fullmatch(frame.path)
    method = re.sub(r"lambda\$(\w+)\$\d+", r"\1", frame.function.rpartition(".")[2])
    return f"{test_class[1]}.{method}" if test_class and method else None
