"""The report of `flakebot stress`, whose failures were provoked and are therefore not occurrences."""

import re

from bot.domain.failure import Failure, FailureKind
from bot.domain.stress import STRESS_FAILURE_PREFIX, StressResult
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.stress_result import RESULT_LINE_PREFIX, parse_result_line

MAX_STRESS_SUMMARIES = 20
_HEADER = rf"flakebot stress: ({'|'.join(StressResult)}): "
# The report is indented. A progress line comes from stderr, so CI may log it late.
_REPORT_END = compile_regex(rf"(?!  |$|flakebot stress: )|{_HEADER}")


class StressReportParser(LogParser):
    @on_line(_HEADER, _HEADER)
    def parse_report(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Consume the report, so that no other parser sees the failures that it quotes, and record its result.

        A failed stress run becomes one failure without a test or a signature, which nothing can excuse or waive.
        """
        lines = cursor.peek_lines_after(_REPORT_END)
        end_index = next((i for i, line in enumerate(lines) if line.startswith(f"  {RESULT_LINE_PREFIX}")), None)
        lines = cursor.consume_lines(_REPORT_END, limit=len(lines) if end_index is None else end_index + 1)
        summary = parse_result_line(lines[-1]) if lines else None
        if summary and len(self.state.stress_summaries) < MAX_STRESS_SUMMARIES:
            self.state.stress_summaries.append(summary)
        if exit_status := StressResult(match[1]).exit_status:
            message = f"{STRESS_FAILURE_PREFIX}{exit_status}"
            excerpt = "\n".join([cursor.text, *lines[:end_index]])
            self.state.add_failure(
                Failure(kind=FailureKind.OTHER, message=message, excerpt=excerpt, line=cursor.line_number)
            )
        else:
            self.state.add_test_run([], count_matches=True)
