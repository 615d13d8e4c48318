"""CTest. A test whose output names failed test cases is reported as those cases."""

import re
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.targets import MAX_TARGET_OUTPUT_LINES, TargetRun
from bot.parsing.state import ParseState

_RESULT = r" *(?:\d+/\d+ +)?Test +#(\d+): (.+?) \.*"
_FAILED_STATUS = r"\*\*\*(?:Failed|Timeout|Not Run|Exception)|(?:Subprocess|Child) (?:aborted|killed)"
_LIST_END = compile_regex(r"Errors while running|Test project |\d+% tests passed")
_OUTPUT_END = compile_regex(rf" *Start +\d+: |{_RESULT}|\d+% tests passed|The following tests |test \d+$")
_LISTED = compile_regex(r"\s*\d+ - (.+) \(([\w ]+)\)(?: .*)?$")


class CTestParser(LogParser):
    name = "ctest"
    fail_fast_pattern = r"ctest .*--stop-on-failure"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._failures_by_test: dict[str, list[Failure]] = {}
        self._recovered_failures: list[Failure] = []
        self._announced_count = 0

    @on_line(r"Test project [/A-Z]", r"Test project ")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.is_running = True

    @on_line(_FAILED_STATUS, rf"{_RESULT} *((?:{_FAILED_STATUS}).*?) +[\d.]+ sec$")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if "(Disabled)" in match[3]:
            return
        self.state.reserve_failure_slot()
        if progress := re.match(r" *\d+/(\d{1,9}) ", cursor.text):
            self._announced_count = int(progress[1])
        run = TargetRun.parse_output(
            match[2], _collect_verbose_output(cursor, match[1]) or _consume_failure_output(cursor), cursor.line_number
        )
        self._failures_by_test[match[2]] = run.list_failures(*_classify_status(match[3]), cursor.text)
        if run.may_omit_failures or "Not Run" in match[3]:
            self.state.mark_incomplete()

    @on_line(r"   Test +#\d+: .* Passed ", rf"{_RESULT} *Passed ")
    def record_passed_retry(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record a pass under `--repeat until-pass`, whose later attempts have no sequence number."""
        self._recovered_failures += [replace(f, passed_on_retry=True) for f in self._failures_by_test.pop(match[2], [])]

    @on_line(r"% tests passed", r"\d+% tests passed(?:, (\d{1,9}) tests? failed)? out of (\d{1,9})")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        following_lines = cursor.peek_lines_after(_LIST_END, limit=2000 if match[1] != "0" else 0)
        start = (
            following_lines.index("The following tests FAILED:") + 1
            if "The following tests FAILED:" in following_lines
            else len(following_lines)
        )
        listed_tests = {entry[1]: entry for entry in map(_LISTED.match, following_lines[start:]) if entry}
        for test in listed_tests.keys() - self._failures_by_test.keys():
            self._failures_by_test[test] = TargetRun.parse_output(test, [], cursor.line_number).list_failures(
                *_classify_status(listed_tests[test][2]), listed_tests[test][0]
            )
        disabled_count = sum(line.endswith("(Disabled)") for line in following_lines)
        if int(match[2]) + disabled_count < self._announced_count:
            self.state.mark_interrupted()
        self._end_project(count_matches=len(self._failures_by_test) == int(match[1] or 0))

    def finish_run(self) -> None:
        if self._failures_by_test or self._recovered_failures or self.is_running:
            self._end_project(count_matches=False)

    def _end_project(self, count_matches: bool) -> None:
        persistent_failures = [failure for failures in self._failures_by_test.values() for failure in failures]
        self.failures, self._failures_by_test, self._recovered_failures = (
            persistent_failures + self._recovered_failures,
            {},
            [],
        )
        self._announced_count = 0
        self.end_run(len(persistent_failures) if count_matches else None)


def _consume_failure_output(cursor: LineCursor) -> list[str]:
    """Return the output of `--output-on-failure`.

    If no CTest line follows, the lines may belong to another program, so they are not consumed.
    """
    lines = cursor.peek_lines_after(_OUTPUT_END, limit=MAX_TARGET_OUTPUT_LINES)
    return (
        cursor.consume_lines(limit=len(lines))
        if len(cursor.peek_lines_after(limit=len(lines) + 1)) > len(lines)
        else lines
    )


def _collect_verbose_output(cursor: LineCursor, test_number: str) -> list[str]:
    """Return the output of `-V`, which precedes the result and has `test_number` before each line."""
    if not any(re.match(r"\d+:(?: |$)", line) for line in cursor.peek_lines_before(limit=5)):
        return []
    lines = cursor.peek_lines_before(
        re.compile(rf"{test_number}: Test timeout computed"), limit=MAX_TARGET_OUTPUT_LINES
    )
    return [line[len(test_number) + 2 :] for line in lines if line.startswith(f"{test_number}:")]


def _classify_status(status: str) -> tuple[FailureKind, str]:
    """Return the failure kind and error type for CTest's `status`."""
    if "Timeout" in status:
        return FailureKind.TIMEOUT, "Timeout"
    if "Failed" in status or "Not Run" in status:
        return FailureKind.TEST, ""
    return FailureKind.CRASH, status.replace("***Exception:", "").strip().replace("SEGFAULT", "SegFault")
