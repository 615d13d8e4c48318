"""`cargo test`: Rust's own test harness, for unit, integration and doc tests."""

import re
from dataclasses import replace

from bot.domain.failure import MAX_FAILURES, Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.counting import sum_summary_counts
from bot.parsing.state import ParseState
from bot.parsing.traces.error_summary import extract_error_summary
from bot.parsing.traces.rust import RUST_PANIC_PATTERN, parse_rust_trace

_OUTPUT_END = compile_regex(r"---- .+ stdout ----$|failures:$|successes:$|test result: |error: (?:doc)?test failed")
_FAILURE_LIST = compile_regex(r"failures:$")
_RUN_START = compile_regex(r"running (\d{1,9}) tests?$")
_UNFINISHED = compile_regex(r"test (\S+) \.\.\. (?!ok|FAILED|ignored)|thread '(\S+)'.* has overflowed its stack")


class CargoTestParser(LogParser):
    name = "cargo"
    encloses_nested_runs = True

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._failures_from_output: dict[str, Failure] = {}  # Tests that pass may print and panic too.
        self._failed_tests: dict[str, Failure] = {}
        self._stop_count = self._announced_count = 0
        self._has_ended = False

    @on_line(r"running \d+ tests?\s*$", _RUN_START.pattern)
    def start_run(self, match: re.Match[str], cursor: LineCursor) -> None:
        if self._failed_tests or (
            self.is_running and self._announced_count
        ):  # The previous binary exited without a result.
            self._end_binary(None)
        self._announced_count = int(match[1])
        self._failures_from_output.clear()
        self.is_running = True

    @on_line(r" \.\.\. FAILED", r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. FAILED")
    def record_failed_test(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.reserve_failure_slot()
        self._failed_tests[match[1]] = Failure(match[1], excerpt=cursor.text, line=cursor.line_number)

    @on_line(r"---- .+ stdout ----", r"---- (.+) stdout ----$")
    def parse_captured_output(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._store_output(match[1], [cursor.text, *cursor.consume_lines(_OUTPUT_END, limit=20_000)], cursor)

    @on_line(r"panicked at ", rf"(?:test \S+ \.\.\. )?{RUST_PANIC_PATTERN.pattern}")
    def parse_panic(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Store a panic under its thread's name, which is all that identifies the test with `--nocapture`."""
        following = cursor.peek_lines_after(re.compile(rf"{_OUTPUT_END.pattern}|thread '|test \S+ \.\.\. "), limit=100)
        self._store_output(match[1], [cursor.text, *following], cursor)

    @on_line(r"test result: (ok|FAILED)\. ", r"test result: (\w+)\. \d+ passed; (\d{1,9}) failed")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        listed_lines = (
            cursor.peek_lines_before(_FAILURE_LIST, limit=min(int(match[2]), MAX_FAILURES) + 5)
            if match[1] == "FAILED"
            else []
        )
        names = [line.strip() for line in listed_lines if line.startswith(" ") and line.strip()]
        if len(names) == int(match[2]):
            self._failed_tests = {name: Failure(name, excerpt=name, line=cursor.line_number) for name in names}
        if sum_summary_counts("passed|failed|ignored|measured", cursor.text) < self._announced_count:
            self.state.mark_interrupted()
        self._end_binary(int(match[2]))

    @on_line(r"error: (doc)?test failed", r"(?:test .*)?error: (?:doc)?test failed")
    def record_failed_target(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Count a possible early stop: Cargo ends at the first failed binary without listing the remaining ones."""
        self._stop_count += 1

    @on_line(
        r"process didn't exit successfully: ",
        r".*process didn't exit successfully: .*\((?!exit \w+: 101\))(?:signal|exit)",
    )
    def record_process_exit(self, _: re.Match[str], cursor: LineCursor) -> None:
        if self.is_running:
            self._add_crash(cursor)

    @on_line(r"error: \d+ targets? failed", r"error: (\d{1,9}) targets? failed")
    def record_no_fail_fast(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._stop_count -= int(match[1])

    def finish_run(self) -> None:
        if not self._has_ended:  # a fragment
            self._failed_tests |= {
                name: f
                for name, f in self._failures_from_output.items()
                if "::" in name or f.excerpt.startswith("----")
            }
        if self._failed_tests or self.is_running:
            self._end_binary(None)
        if self._stop_count > 0:
            self.state.mark_incomplete()

    def _store_output(self, test: str, lines: list[str], cursor: LineCursor) -> None:
        if len(self._failures_from_output) <= MAX_FAILURES:
            self._failures_from_output[test] = parse_rust_failure(test, lines, cursor.line_number)

    def _add_crash(self, cursor: LineCursor) -> None:
        lines = [*cursor.peek_lines_before(_RUN_START, limit=20), cursor.text]
        test = next((match[1] or match[2] for match in map(_UNFINISHED.match, reversed(lines)) if match), None)
        signal = re.search(r"SIG[A-Z]+|STATUS_[A-Z_]+", "\n".join(lines))
        failure = (parse_rust_trace(lines) or extract_error_summary([])).build_failure(test, lines, cursor.line_number)
        self.add_failure(
            replace(failure, kind=FailureKind.CRASH, error_type=signal[0] if signal else failure.error_type)
        )
        self._end_binary(None)

    def _end_binary(self, reported_count: int | None) -> None:
        self.failures += [self._failures_from_output.get(name, failure) for name, failure in self._failed_tests.items()]
        self._failures_from_output, self._failed_tests, self._has_ended = {}, {}, True
        self._announced_count = 0
        self.end_run(reported_count)


def parse_rust_failure(test: str, lines: list[str], line_number: int) -> Failure:
    """Parse the output of `test`, whose first line is a heading.

    A test fails by panicking, by returning an error, or by not panicking under `should_panic`.
    """
    trace = parse_rust_trace(lines) or extract_error_summary(
        ["", *("" if _is_harness_line(line) else line for line in lines[1:])]
    )
    doctest_path = re.match(r"(\S+\.(?:rs|md)) - ", test)
    return trace.build_failure(
        test, lines, line_number, doctest_path[1] if doctest_path else next((f.path for f in trace.frames), None)
    )


def _is_harness_line(line: str) -> bool:
    return bool(
        re.match(r"\s*(?:running \d|test .* \.\.\. |test result: |failures:$|[-─]{3}|std(?:out|err) ─|[\w:]+$)", line)
    )
