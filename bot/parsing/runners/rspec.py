"""RSpec, with rspec-retry and parallel_tests."""

import re
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser, sum_summary_counts
from bot.parsing.runners.indentation import consume_indented_lines
from bot.parsing.state import ParseState
from bot.parsing.traces.ruby import parse_ruby_error

# A pending example is numbered too, but starts with its reason.
_FAILURE = compile_regex(
    r"\s*(?:Failure/Error:|Got \d+ failures?\b|Expected pending )| {5}[A-Z][\w:]*(?:Error|::\w+):$"
)
_END = compile_regex(r"\s*\d+\) |Finished in |Failed examples:|An error occurred |No examples found|Top \d+ slowest")
_PART = compile_regex(r"\n(?= *\d+\.\d+\) )")
_EPILOGUE_END = compile_regex(r"(?!$|Failed examples:|rspec |Randomized with seed)")
_PROGRESS = compile_regex(r"[.F*]+")
_PREVIOUS_TOTALS = compile_regex(r"\d+ examples?, ")
_ATTEMPT_END = compile_regex(r"RSpec::Retry: ")


class RSpecParser(CountingParser):
    name = "rspec"
    fail_fast_pattern = r"rspec (.* )?--fail-fast"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._attempts: list[Failure] = []

    @on_line(r"Randomized with seed \d", r"Randomized with seed (\d+)$")
    def record_seed(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.seed = match[1]

    @on_line(r"RSpec is shutting down and will print", r".*RSpec is shutting down")
    def record_interruption(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()

    @on_line(r"(^|  )\d+\) ", r" {0,2}\d+\) (.+)")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if not _FAILURE.match(next(filter(None, cursor.peek_lines_after(limit=2)), "")):
            return
        first, *parts = _PART.split("\n".join(consume_indented_lines(cursor, _END)))
        for part in parts or [first]:  # aggregated failures
            lines = part.split("\n")
            trace = parse_ruby_error(lines)
            file = next((frame.path for frame in trace.frames if frame.path.endswith("_spec.rb")), None)
            self.add_failure(trace.build_failure(match[1], [cursor.text, *lines], cursor.line_number, file))

    @on_line(r"An error occurred (while loading|in an? `)", r"An error occurred (?:while loading (\S+)\.|in an? `)")
    def parse_error_outside_examples(self, match: re.Match[str], cursor: LineCursor) -> None:
        lines = [cursor.text, *cursor.peek_lines_after(_END, limit=200)]
        failure = parse_ruby_error(lines).build_failure(None, lines, cursor.line_number, match[1])
        is_build_error = match[1] and failure.error_type in ("LoadError", "SyntaxError")
        self.add_failure(replace(failure, kind=FailureKind.BUILD) if is_build_error else failure)

    @on_line(r"1st Try error in ", r"\s*1st Try error in ((\S+):\d+):")
    def parse_retried_attempt(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Store an attempt under its location, which is all that is printed and also selects the example."""
        lines = [cursor.text, *cursor.peek_lines_after(_ATTEMPT_END, limit=50)]
        self.state.reserve_failure_slot()
        self._attempts.append(parse_ruby_error(lines[1:]).build_failure(match[1], lines, cursor.line_number, match[2]))

    @on_line(r"\d examples?, \d+ failures?", r"\d+ examples?, ")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        if not self.failures and not any(line.startswith("Finished in") for line in cursor.peek_lines_before(limit=2)):
            return  # the sum of several processes' counts
        if self.failures and _lacks_last_result(cursor):
            self.state.mark_interrupted()
        epilogue = "\n".join(cursor.consume_lines(_EPILOGUE_END))
        if seed := re.search(r"Randomized with seed (\d+)", epilogue):
            self.seed = seed[1]
        for attempt in self._attempts:
            if f"{attempt.test} #" not in epilogue and f"{attempt.file}[" not in epilogue:
                self.add_retried_attempt(attempt)
        if "outside of examples" in cursor.text:
            self.state.mark_incomplete()
        files = {test: file for file, test in re.findall(r"^rspec '?([^:\[]+)\S* # (.*)", epilogue, re.MULTILINE)}
        self.failures, self._attempts = [replace(f, file=files.get(f.test, f.file)) for f in self.failures], []
        self.end_run_with_test_count(sum_summary_counts("failure", cursor.text))


def _lacks_last_result(cursor: LineCursor) -> bool:
    """Return whether the progress line is one result short of the summary, as when an example calls `exit`."""
    progress_lines = filter(_PROGRESS.fullmatch, cursor.peek_lines_before(_PREVIOUS_TOTALS, limit=1000))
    return [len(line) for line in progress_lines] == [sum_summary_counts("example", cursor.text) - 1]
