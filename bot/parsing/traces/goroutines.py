"""The stacks that Go's runtime prints for a panic, a timeout or a data race."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from bot.domain.failure import Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace, find_first_match, parse_line_number

GO_CRASH_PATTERN = compile_regex(r"(panic|fatal error|SIG[A-Z]+): (.*)")
GOROUTINE_PATTERN = compile_regex(r"\s*goroutine \d+ .*\[")
DATA_RACE_HEADING = "WARNING: DATA RACE"

_CALL = compile_regex(r"\s*(?:created by (\S+)(?: in goroutine \d+)?|(\S+)\([^()]*\))$")
_LOCATION = compile_regex(r"\s*(\S.*?\.(?:go|s)):(\d+)(?: |$)")
_ACCESS = compile_regex(r"\s*(?:Previous )?(?:atomic )?(?:read|write) at 0x", re.IGNORECASE)
_LIBRARY_FUNCTION = compile_regex(
    r"(?:bufio|bytes|compress|container|context|crypto|database|encoding|fmt|internal|io|log|maps|math|net|os|reflect"
    r"|regexp|runtime|slices|sort|strconv|strings|sync|syscall|testing|text|time)[./]"
    r"|panic$|github\.com/(?:onsi|stretchr)/"
)
_LIBRARY_PATH = compile_regex(r"/pkg/mod/|(?:^|/)(?:vendor|external)/|_testmain\.go$")
_TEST = compile_regex(r"(?:^|\.)((?:Test(?!Main\b)|Fuzz|Example|Benchmark)(?![a-z])\w*)")
_RUNNING_TEST = compile_regex(r"\s+(\S+) \([\dhms.]+\)$")
_RECOVERED = compile_regex(r" \[recovered.*\]$")


def parse_goroutine_frames(lines: Sequence[str]) -> list[Frame]:
    """Parse the frames in `lines`, innermost first."""
    matches = (
        (_CALL.match(previous_line), location)
        for previous_line, line in pairwise(lines)
        if (location := _LOCATION.match(line))
    )
    return [
        Frame(location[1], call[1] or call[2], parse_line_number(location[2])) for call, location in matches if call
    ]


def filter_project_frames(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """Return the project's `frames`, outermost first and without the package in their function names."""
    project_frames = filter(_is_project_frame, reversed(frames))
    return tuple(
        replace(frame, function=frame.function.rpartition("/")[2].partition(".")[2]) for frame in project_frames
    )


def parse_data_race(lines: Sequence[str]) -> Trace | None:
    """Parse a race report. The two accesses are sorted, because their order is arbitrary."""
    starts = [index for index, line in enumerate(lines) if _ACCESS.match(line)][:2]
    stacks = [parse_goroutine_frames(list(takewhile(str.strip, lines[start + 1 :]))) for start in starts]
    if not any(stacks):
        return None
    accesses = [(filter_project_frames(stack) or stack[:1])[-1] for stack in stacks if stack]
    accesses.sort(key=lambda frame: frame.function)
    message = " and ".join(frame.function for frame in accesses)
    return Trace("DATA RACE", message, "", tuple(accesses), sum(map(len, stacks)), starts[0])


def parse_go_crash(lines: Sequence[str]) -> Trace | None:
    """Parse a crash, with the frames of the goroutine that panicked or, after a timeout, of the blocked test."""
    start, crash = find_first_match(GO_CRASH_PATTERN, lines)
    if not crash:
        return None
    is_hang = crash[2].startswith(("test timed out", "all goroutines are asleep")) or crash[1] == "SIGQUIT"
    stacks = _parse_stacks(lines[start:])
    if not stacks and not is_hang and not _RECOVERED.search(crash[2]):
        return None
    stack = _select_blocked_stack(stacks) if is_hang else next(iter(stacks), [])
    continuation = takewhile(
        lambda line: line.strip() and not re.match(r"\s*(?:panic: |\[signal |goroutine )", line), lines[start + 1 :]
    )
    if crash[2].startswith("test timed out") or crash[1] == "SIGQUIT":
        error_type, message = "timeout", "test timed out"
    else:
        error_type, message = crash[1], _RECOVERED.sub("", "\n".join([crash[2], *continuation]))
    return Trace(error_type, message, "", filter_project_frames(stack), 1 + sum(map(len, stacks)), start)


def parse_running_tests(lines: Sequence[str]) -> list[str]:
    """Return the tests that a timeout lists as running (Go 1.20 and later)."""
    start = next((index for index, line in enumerate(lines) if line.strip() == "running tests:"), len(lines))
    return [test[1] for test in takewhile(bool, map(_RUNNING_TEST.match, lines[start + 1 :])) if test]


def find_go_test_function(frames: Sequence[Frame]) -> tuple[str, str] | None:
    """Return the name and the path of the test function among `frames`."""
    tests = ((_TEST.search(frame.function), frame.path) for frame in frames if frame.path.endswith("_test.go"))
    return next(((test[1], path) for test, path in tests if test), None)


def _parse_stacks(lines: Sequence[str]) -> list[list[Frame]]:
    starts = [index for index, line in enumerate(lines) if GOROUTINE_PATTERN.match(line)]
    return [parse_goroutine_frames(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]


def _select_blocked_stack(stacks: list[list[Frame]]) -> list[Frame]:
    """Select the stack of the test that hangs, rather than one that waits for its turn or for its subtests."""

    def compute_rank(stack: list[Frame]) -> tuple[bool, ...]:
        functions = [frame.function for frame in stack if not frame.function.startswith("runtime.")]
        is_waiting_for_tests = next(iter(functions), "").startswith("testing.")
        return (
            not find_go_test_function(filter_project_frames(stack)),
            is_waiting_for_tests,
            "testing.tRunner" not in functions,
        )

    return min(stacks, key=compute_rank, default=[])


def _is_project_frame(frame: Frame) -> bool:
    return not _LIBRARY_PATH.search(frame.path) and (
        frame.path.endswith("_test.go") or not _LIBRARY_FUNCTION.match(frame.function)
    )
