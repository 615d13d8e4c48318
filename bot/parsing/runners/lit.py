"""LLVM's lit."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, consume_block, join_message, split_at, split_blocks
from bot.parsing.traces.trace import Trace

_RESULT = r"(.+ :: .+) \(\d+ of \d+(?:, [^)]*)?\)$"
_COMMAND = r"(?:# executed command:|\$|\+|RUN: at line \d+:) (?!\"?:)(.*)"
_DECORATION = r"--$|Command Output \(|# (?:\.---|`---|command |note: |RUN: )"
_FAILED = r"Failed|Unresolved(?: Tests)?|Timed Out|Unexpectedly Passed|Unexpected (?:Failures|Passes)"


class LitParser(BlockParser):
    name = "lit"
    start_patterns = ((r"-- Testing: \d+ (of \d+ )?tests", r"-- Testing: "),)
    summary_patterns = ((r"Testing Time: \d", r"Testing Time: "),)
    failure_count_pattern = rf"^ *(?:{_FAILED}) *: +(\d+)"
    test_count_pattern = rf"^ *(?:{_FAILED}|Passed|Passed With Retry|Expected Passes) *: +(\d+)"
    interrupted_summary_pattern = r"^ *Skipped *:"

    @on_line(r"(FAIL|XPASS|UNRESOLVED|TIMEOUT): .* :: ", rf"(FAIL|XPASS|UNRESOLVED|TIMEOUT): {_RESULT}")
    def parse_result(self, match: re.Match[str], cursor: LineCursor) -> None:
        has_output = "".join(cursor.peek_lines_after(limit=1)).startswith("*" * 20 + " TEST ")
        self._add_test(match[2], cursor, _consume_output(cursor)[1:] if has_output else [], match[1])

    @on_line(r"\*\*\* TEST '.*' FAILED \*\*\*", r"\*{20} TEST '(.+)' FAILED \*{20}")
    def parse_output_without_result(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._add_test(match[1], cursor, _consume_output(cursor), "FAIL")

    @on_line(r"FLAKYPASS: ", rf"FLAKYPASS: {_RESULT}")
    def parse_passed_retry(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.add_retried_attempt(Trace().build_failure(match[1], [cursor.text], cursor.line_number))

    @on_line(r"(Failed|Failing|Timed Out|Unresolved) Tests \(\d+\):", r"[\w ]+ Tests \(")
    def parse_test_list(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Record the listed tests whose results were not printed, as with `--quiet` or in an excerpt."""
        parsed_tests = {failure.test for failure in self.failures}
        for line in cursor.peek_lines_after(re.compile(r"(?!.+ :: )")):
            if (test := line.strip()) not in parsed_tests:
                self.add_error(test, Trace(), [cursor.text, line], cursor, test.partition(" :: ")[2])

    def read_summary(self, cursor: LineCursor) -> str:
        return "\n".join(cursor.peek_lines_after(re.compile(r"(?!$|Total Disc| *[A-Z][\w ]+: +\d)"), limit=20))

    def _add_test(self, test: str, cursor: LineCursor, output: list[str], result: str) -> None:
        """Record the last command in `output`, which is the one that failed, and what it printed."""
        commands = split_blocks(output, _COMMAND)
        lines = commands[-1] if commands else ["", *output]
        error_lines = split_at(lines[1:], r"(?:# \| )?Input file: ")[0]  # FileCheck dumps its input last.
        message = join_message(re.sub(r"^# \|? ?", "", line) for line in error_lines if not re.match(_DECORATION, line))
        if result == "XPASS":
            message = "Unexpectedly passed"
        statement = re.sub(_COMMAND, r"\1", lines[0]).replace('"', "").replace("'", "")
        trace = Trace(message=message, statement=statement, error_index=max(0, len(output) - len(lines) + 10))
        self.add_error(test, trace, [cursor.text, *output], cursor, test.partition(" :: ")[2])


def _consume_output(cursor: LineCursor) -> list[str]:
    return consume_block(cursor, r"\*{20}$", limit=20_000)
