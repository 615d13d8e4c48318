"""Jasmine's own console reporter."""

import re
from itertools import takewhile

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser, sum_summary_counts
from bot.parsing.traces.javascript import find_javascript_test_file, is_javascript_frame, parse_javascript_error

_HEADING = compile_regex(r"\d+\) (.+)|Suite error: .*")
_END = compile_regex(r"\d+\) |Suite error: |Pending:|\d+ specs?, |Ran \d+ of|(?:Error: )?Process completed")


class JasmineParser(CountingParser):
    name = "jasmine"
    fail_fast_pattern = r"jasmine (.* )?--(fail-fast|stop-on-failure)"

    @on_line(r"Message:\s*$", r" *Message:$")
    def parse_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        if not (heading := _HEADING.match("".join(cursor.peek_lines_before(limit=1)))):
            return
        for expectation in re.split(r"\n *Message:\n", "\n".join(cursor.consume_lines(_END, limit=500))):
            message_lines = takewhile(
                lambda line: line.strip() not in ("Stack:", "Stacktrace:"), expectation.split("\n")
            )
            lines = [heading[0], *message_lines]
            lines += filter(is_javascript_frame, expectation.split("\n")[len(lines) :])
            trace = parse_javascript_error(lines, 1)
            self.add_failure(
                trace.build_failure(heading[1], lines, cursor.line_number - 1, find_javascript_test_file(trace))
            )

    @on_line(r"\d specs?, \d+ failures?", r"\d+ specs?, ")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        following_text = "\n".join(cursor.peek_lines_after(limit=3))
        if seed := re.search(r"Randomized with seed (\d+)", following_text):
            self.seed = seed[1]
        if "Incomplete: " in following_text:
            self.state.mark_interrupted()
        suite_error_count = sum(failure.test is None for failure in self.failures)
        self.end_run_with_test_count(sum_summary_counts("failure", cursor.text) - suite_error_count)
