"""WebdriverIO's spec reporter."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, consume_block, sum_counts
from bot.parsing.state import ParseState
from bot.parsing.traces.javascript import get_first_error_index, is_javascript_frame, parse_javascript_error
from bot.parsing.traces.trace import Trace, combine_traces

_PREFIX = r"\s*(\[[^\]]* #\d+-\d+\]) "  # the browser and the id of the worker, which runs one spec file


@dataclass(slots=True)
class _WorkerReport:
    file: str | None = None
    failures: list[Failure] = field(default_factory=list)
    failing_count: int = 0
    passing_count: int = 0


class WebdriverIOParser(BlockParser):
    name = "webdriverio"
    fail_fast_pattern = r"wdio .*--(mochaOpts\.)?bail"
    summary_patterns = ((r"Spec Files:\s", r"Spec Files:"),)
    test_count_pattern = r"(\d+) tests"
    interrupting_error_pattern = r'"before (?:all|each)" hook'

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._reports: dict[str, _WorkerReport] = {}

    @on_line(r"#\d+-\d+\] Running: ", _PREFIX)
    def start_report(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Start a worker's report. With `specFileRetries`, it supersedes that of the previous attempt."""
        report = self._reports.setdefault(match[1], _WorkerReport())
        for failure in report.failures:
            self.add_retried_attempt(failure)
        self._reports[match[1]] = _WorkerReport(report.file)

    @on_line(r"#\d+-\d+\] (»|Spec:) ", rf"{_PREFIX}(?:»|Spec:) (.+)")
    def record_file(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._reports.setdefault(match[1], _WorkerReport()).file = match[2]

    @on_line(r"#\d+-\d+\] \d+ (passing|failing)", rf"{_PREFIX}\d+ (?:passing|failing)")
    def record_count(self, match: re.Match[str], cursor: LineCursor) -> None:
        report = self._reports.setdefault(match[1], _WorkerReport())
        report.passing_count += sum_counts(r"(\d+) passing", cursor.text)
        report.failing_count += sum_counts(r"(\d+) failing", cursor.text)

    @on_line(r"#\d+-\d+\] \d+\) ", rf"{_PREFIX}\d+\) (.+)")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.reserve_failure_slot()
        report = self._reports.setdefault(match[1], _WorkerReport())
        block = consume_block(cursor, rf"{_PREFIX}\d+\) |-{{20}}|Spec Files:|(?!\s*{re.escape(match[1])}){_PREFIX}")
        lines = [line.partition(match[1])[2][1:] if match[1] in line else line for line in block]
        trace = combine_traces(_parse_errors(lines))
        report.failures.append(trace.build_failure(match[2], [match[2], *lines], cursor.line_number, report.file))

    def read_summary(self, cursor: LineCursor) -> str:
        test_count = sum(report.passing_count + report.failing_count for report in self._reports.values())
        return f"{cursor.text}, {test_count} tests"

    def matches_summary(self, summary: str) -> bool:
        """Return whether every spec file ran, and each one that failed has shown all of its failures."""
        reports = self._add_reported_failures()
        return (
            all(len(report.failures) == report.failing_count for report in reports)
            and sum(bool(report.failures) for report in reports) == sum_counts(r"(\d+) failed", summary)
            and sum_counts(r"(\d+) (?:passed|failed|skipped)", summary) >= sum_counts(r"(\d+) total", summary)
        )

    def finish_run(self) -> None:
        self._add_reported_failures()
        super().finish_run()

    def _add_reported_failures(self) -> list[_WorkerReport]:
        reports, self._reports = list(self._reports.values()), {}
        for report in reports:
            for failure in report.failures:
                self.add_parsed_error(failure)
        return reports


def _parse_errors(lines: list[str]) -> list[Trace]:
    """Return a trace for each error. Its message is printed twice, the second time with its type and stack."""
    ends = [index + 1 for index, pair in enumerate(pairwise(map(is_javascript_frame, lines))) if pair == (True, False)]
    blocks = [lines[start:end] for start, end in pairwise([0, *ends, len(lines)])]
    blocks = blocks[:1] + [block for block in blocks[1:] if any(map(is_javascript_frame, block))]
    return [parse_javascript_error(block, get_first_error_index(block)) for block in blocks]
