"""`go test` and gotestsum, whose summary supersedes the preceding output of `go test`."""

import re
from dataclasses import replace

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.go_output import (
    PACKAGE_END_PATTERN,
    collect_output_before_exit,
    collect_output_before_result,
    consume_output_after_result,
)
from bot.parsing.runners.go_packages import GoPackage, GoTestOutput
from bot.parsing.runners.gotestsum import GotestsumSummary
from bot.parsing.state import ParseState
from bot.parsing.traces.go import RACE_DETECTED_MESSAGE
from bot.parsing.traces.goroutines import DATA_RACE_HEADING, GO_CRASH_PATTERN, GOROUTINE_PATTERN

_DUMP_END = compile_regex(rf"FAIL\b|PASS$|exit status \d|=== [A-Z]|--- [A-Z]|DONE \d|{PACKAGE_END_PATTERN.pattern}")
_RACE_END = compile_regex(rf"={{18}}$|{DATA_RACE_HEADING}")
_PREAMBLE_END = compile_regex(rf"{_DUMP_END.pattern}|panic: ")
_LOG_ENTRY = compile_regex(r" {4}\w+\.go:\d+:")
_CRASH_WEIGHT = 10


class GoTestParser(LogParser):
    name = "go"
    fail_fast_pattern = r"go test .*-failfast"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._ended_packages: list[GoPackage] = []
        self._summary = GotestsumSummary()
        self._package = GoPackage()
        self._races: list[list[str]] = []
        self._crash: GoTestOutput | None = None

    @on_line(r"-test\.shuffle \d", r"-test\.shuffle (\d+)")
    def record_seed(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._package.seed = f"-test.shuffle={match[1]}"

    @on_line(r"--- FAIL: ", r'(?:(\s*)|.*[^\s"]|.*[^\s|:\]] )--- FAIL: (\S+)(?: \([\d.]+ ?s(?:econds)?\))?$')
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if _is_logged_by_test(match[1] or "", match[2], cursor):
            return
        if self._package.has_ended:  # A binary that is run by itself prints no package's name.
            self._end_package("")
        self.state.reserve_failure_slot()
        logged_lines = consume_output_after_result(cursor, min(len(match[1] or ""), 100))
        lines = [*collect_output_before_result(cursor, match[2]), cursor.text, *logged_lines]
        if DATA_RACE_HEADING not in lines and any(RACE_DETECTED_MESSAGE in line for line in lines):
            lines = self._get_race_lines(match[2]) + lines
        self._package.outputs.append(GoTestOutput(match[2], lines, cursor.line_number))

    @on_line(DATA_RACE_HEADING, DATA_RACE_HEADING)
    def parse_race_report(self, _: re.Match[str], cursor: LineCursor) -> None:
        self._races = [*self._races[-9:], [cursor.text, *cursor.peek_lines_after(_RACE_END, limit=300)]]

    @on_line(r"(panic|fatal error|SIG[A-Z]+): ", GO_CRASH_PATTERN.pattern)
    def parse_crash(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Store a crash until its package fails: a passing test may print the crash of a subprocess."""
        if self._crash and cursor.line_number < self._crash.line_number + len(self._crash.lines):
            return
        if "test timed out" in match[2] or any(
            map(GOROUTINE_PATTERN.match, cursor.peek_lines_after(_PREAMBLE_END, limit=60))
        ):
            self._crash = GoTestOutput(
                None, [cursor.text, *cursor.peek_lines_after(_DUMP_END, limit=5000)], cursor.line_number
            )
            self._package.has_ended = False
            self.state.add_candidate_error(replace(self._crash.parse_failures()[0], test=None), _CRASH_WEIGHT)

    @on_line(r"FAIL\s*$", r"FAIL$")
    def record_binary_end(self, _: re.Match[str], cursor: LineCursor) -> None:
        self._package.has_ended = bool(self._package.outputs)

    @on_line(r"ok  \s*\S+\s+(\d+\.\d+s|\(cached\))", r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))")
    def end_passed_package(self, _: re.Match[str], cursor: LineCursor) -> None:
        self._crash = None
        self._end_package("")
        self.state.add_test_run([], count_matches=True)

    @on_line(r"FAIL\s+\S+\s+\d+\.\d+s", r"FAIL\s+(\S+)\s+[\d.]+s$")
    def end_failed_package(self, match: re.Match[str], cursor: LineCursor) -> None:
        if not self._package.has_ended and not self._crash:
            self.state.reserve_failure_slot()
            test, lines = collect_output_before_exit(cursor)
            self._package.outputs.append(GoTestOutput(test, self._get_race_lines("") + lines, cursor.line_number))
        self._end_package(match[1])

    @on_line(r"\[(build|setup) failed\]", r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
    def record_build_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()
        self._crash = None

    @on_line(r"ending test run because max failures was reached")
    def record_early_stop(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()

    @on_line(r"=== FAIL: ", r"=== FAIL: (\S+) +(\S*?)(?: \(re-run (\d{1,4})\))? ?\((?:[\d.]+s|unknown|panic)\)$")
    def parse_gotestsum_entry(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.reserve_failure_slot()
        self._summary.parse_entry(match[1], match[2] or None, int(match[3] or 0), cursor)
        self._crash = None
        for package in (*self._ended_packages, self._package):
            if package.name.endswith(match[1].strip(".")) or not package.name:
                package.outputs = [output for output in package.outputs if output.test not in (match[2], None)]

    @on_line(r"DONE (\d+ runs, )?\d+ tests?", r"DONE (?:(\d{1,4}) runs, )?\d+ tests?(.*) in \S+$")
    def parse_gotestsum_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._summary.record_totals(self.state, int(match[1] or 1), match[2], cursor)
        self._summary = GotestsumSummary()

    def finish_run(self) -> None:
        if self._crash and not self._package.outputs and not self._crash.parse_failures()[0].test:
            self._crash = None  # Any Go program crashes like this.
        self._end_package("")
        for package in self._ended_packages:
            self.failures += package.parse_failures()
            if package.outputs and not package.has_ended:
                self.state.mark_incomplete()
        self.failures += self._summary.collect_unfinished_failures(self.state)
        if self.failures:
            self.end_run(len(self.failures))

    def _end_package(self, name: str) -> None:
        package, crash = self._package, self._crash
        if crash and not package.has_ended:
            if package.outputs and "[recovered" in "".join(crash.lines[:10]):  # by the test that has just failed
                package.outputs[-1].lines += crash.lines
            else:
                package.outputs.append(crash)
        if package.outputs:
            package.name = name
            self._ended_packages.append(package)
        self._package, self._races, self._crash = GoPackage(), [], None

    def _get_race_lines(self, test: str) -> list[str]:
        """Return the race reports of `test`. Without `-v`, only their frames identify the test."""
        function = re.compile(rf"\.{re.escape(test.partition('/')[0])}\b")
        matching_races = [race for race in self._races if any(map(function.search, race))]
        return [line for race in matching_races or self._races for line in race]


def _is_logged_by_test(indent: str, test: str, cursor: LineCursor) -> bool:
    """Return whether the result of `test` is a continuation line of `t.Log`, which quotes a nested run."""
    if len(indent) < 4 * test.count("/") + 8:
        return False
    continuation_lines = cursor.peek_lines_before(re.compile(r"(?! {8}|$)"), limit=1000)
    return bool(_LOG_ENTRY.match("".join(cursor.peek_lines_before(limit=len(continuation_lines) + 1)[:1])))
