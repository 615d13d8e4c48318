"""Node.js's own runner, tools/test.py, when it is not printing TAP."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.counting import sum_summary_counts
from bot.parsing.traces.javascript import find_javascript_test_file, get_first_error_index, parse_javascript_error

_END = compile_regex(r"Command: |=== (?:release|debug) |(?:Error: )?Process completed")
_NO_COMMAND = compile_regex(r"(?!\S*node(?:_g|\.exe)? )")


class NodeJsParser(LogParser):
    name = "nodejs"

    @on_line(r"=== (release|debug) \S+ ===", r"(?:\[.*?)?=== (?:release|debug) ")
    def parse_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        if not (path := re.match(r"Path: (\S+)", "".join(cursor.peek_lines_after(limit=1)))):
            return
        lines = cursor.consume_lines(_END)
        lines += [line for line in cursor.peek_lines_after(limit=2) if line.startswith(("--- TIMEOUT", "--- CRASHED"))]
        trace = parse_javascript_error(lines, get_first_error_index(lines) or 1)
        self.add_failure(trace.build_failure(path[1], lines, cursor.line_number, find_javascript_test_file(trace)))

    @on_line(r"=== \d+ tests? failed", r"=== \d")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.end_run(sum_summary_counts("test", cursor.text))

    @on_line(r"Failed tests:\s*$", r"Failed tests:$")
    def parse_failure_list(self, _: re.Match[str], cursor: LineCursor) -> None:
        if self.failures:
            self.end_run(len(cursor.peek_lines_after(_NO_COMMAND)))
