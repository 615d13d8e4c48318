"""dotnet test: VSTest with any framework, and Microsoft.Testing.Platform."""

import re

from bot.domain.failure import MAX_FAILURES, Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.traces.chains import build_test_method_failure
from bot.parsing.traces.dotnet import parse_dotnet_error

_DURATION = r"[<\d][\d.hms <]*"
_HEADING = compile_regex(rf"\s*(?:Failed|[X×✗]) +(.+?)(?: \[{_DURATION}\])?$")
_BLOCK_END = compile_regex(
    rf"\s*(?:(?:Failed|Passed|Skipped|[X×√!]) .* \[{_DURATION}\]$|(?:Failed|Passed|Skipped)(?:! |  )|Skipped \S+$"
    r"|Standard (?:Output|Error) Messages:|\[xUnit\.net |Test [Rr]un |Total tests: |Results File: |Test summary: "
    r"|.*: error TESTERROR|Build failed with )"
)
_PLATFORM_END = compile_regex(r"\S|\s*(?:Standard|Error) output$")
_ASSEMBLY = compile_regex(r"\s*from .*\.(?:dll|exe)\b")
_FLAKY_TEST = compile_regex(r"\s+(.+) \((?:failed -> )+passed\)$")
_FAILED = compile_regex(r"\b[Ff]ailed: +(\d{1,9})")


class DotnetParser(LogParser):
    name = "dotnet"
    reported_failure_count = 0  # summed over the finished projects, which run in parallel
    is_retrying = False

    @on_line(r"Test run for .*\.dll ?\(", r"\s*Test run for ")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.is_running = True

    @on_line(r"No test (is available|matches the given)", r"\s*No test ")
    def record_empty_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.is_running = False

    @on_line(r"Error Message:\s*$", r"\s*Error Message:$")
    def parse_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        if heading := _HEADING.match("".join(cursor.peek_lines_before(limit=1))):
            self._add_test_failure(
                heading[1], [heading[0], cursor.text], cursor.consume_lines(_BLOCK_END), cursor.line_number - 1
            )

    @on_line(r"s\): Error Message:", rf"(?:.*TESTERROR:)?+\s*+(.+) \({_DURATION}\): Error Message:(.*)")
    def parse_terminal_logger_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._add_test_failure(
            match[1], [cursor.text], [match[2], *cursor.consume_lines(_BLOCK_END)], cursor.line_number
        )

    @on_line(r"failed .* \([\dhms ]+s\)\s*$", rf"failed (?:\(canceled\) )?(.+) \({_DURATION}\)$")
    def parse_testing_platform_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a failed test. Some versions print the message both before and after the assembly's line."""
        lines = cursor.consume_lines(_PLATFORM_END)
        start = next((index + 1 for index, line in enumerate(lines) if _ASSEMBLY.match(line)), 0)
        self._add_test_failure(
            match[1], [cursor.text], lines[start:] if any(lines[start:]) else lines, cursor.line_number
        )

    @on_line(r"! +- Failed: +\d", r"\s*(?:Failed|Passed|Skipped)! +- Failed:")
    @on_line(r"Total tests: \d+\. Passed", r"\s*Total tests: ")
    @on_line(r"Test summary: total: \d", r"\s*Test summary: ")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        self._add_summary(cursor.text)

    @on_line(r"Total tests: \d+\s*$", r"\s*Total tests: \d+$")
    @on_line(r"Test run summary: \w", r"\s*Test run summary: ")
    def parse_multiline_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        lines = "\n".join(cursor.peek_lines_after(re.compile(r"\s*(?:Total time|duration|Test [Rr]un)"), limit=12))
        if re.search(r"\berror: [1-9]|Aborted|Zero tests|Minimum expected", cursor.text + lines):
            self.state.mark_incomplete()
        self.is_retrying |= any(line.startswith("Retry: attempt ") for line in cursor.peek_lines_after(limit=12))
        if re.search(r"(?:Passed|Failed|Skipped|total): ", lines) and not self.is_retrying:
            self._add_summary(lines)

    @on_line(r"Retry summary: \w", r"\s*Retry summary: ")
    def end_retried_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        """End a run of `--retry-failed-tests`, whose attempts each printed their own failures."""
        if not self.is_retrying:
            return
        lines = cursor.peek_lines_after(limit=MAX_FAILURES)
        for flaky_test in filter(None, map(_FLAKY_TEST.match, lines)):
            self.mark_passed_on_retry(flaky_test[1])
        failed_tests = [failure.test for failure in self.failures if not failure.passed_on_retry]
        is_count_equal = _FAILED.findall("\n".join(lines[:6]))[:1] == [str(len(set(failed_tests)))]
        self.is_retrying = False
        self.end_run(len(failed_tests) if is_count_equal else None)

    @on_line(r"The active test run was aborted", r".*The active test run was aborted\.(?: Reason: )?(.*)")
    def record_aborted_run(self, match: re.Match[str], cursor: LineCursor) -> None:
        excerpt = "\n".join([cursor.text, *cursor.peek_lines_after(limit=10)])
        self.state.add_failure(
            Failure(None, FailureKind.CRASH, self.name, message=match[1], excerpt=excerpt, line=cursor.line_number)
        )

    @on_line(
        r"Test Run (Aborted|Canceled)|Aborting test run: |Catastrophic failure: |Cleanup Failure \(|TearDown failed for"
    )
    @on_line(r"Cancell?ing due to test failure|aborting due to reaching failures")
    def record_run_error(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_incomplete()

    def finish_run(self) -> None:
        if self.failures or self.is_running or self.reported_failure_count:
            self.end_run(None)

    def _add_test_failure(self, test: str, heading: list[str], lines: list[str], line_number: int) -> None:
        self.add_failure(build_test_method_failure(parse_dotnet_error(lines), test, heading + lines, line_number))

    def _add_summary(self, summary: str) -> None:
        self.reported_failure_count += sum(map(int, _FAILED.findall(summary)[:1]))
        self.is_running = False
        if self.reported_failure_count == len(self.failures):
            self.end_run(self.reported_failure_count)
            self.reported_failure_count = 0
