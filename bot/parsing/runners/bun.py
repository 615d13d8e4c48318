"""`bun test`, which prints a test's errors before its result."""

import re
from dataclasses import replace

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, consume_block, split_at, split_blocks
from bot.parsing.runners.jest import classify_load_failure
from bot.parsing.traces.javascript import parse_javascript_error
from bot.parsing.traces.trace import Trace, combine_traces

_FILE = r"(?:::group::)?(\S+[._](?:test|spec)\.[cm]?[jt]sx?):$"
_DURATION = r" \[[\d.]+m?s\]"
_ERROR = r"(?:error|Timeout|[\w$.]*(?:Error|Exception)|E[A-Z]+): "
_PREVIOUS_RESULT = rf"\((?:pass|fail|skip|todo)\) |[✓✗»] |{_FILE}|bun test v|-{{31}}$"


class BunParser(BlockParser):
    name = "bun"
    start_patterns = ((r"bun test v\d", r"bun test v"),)
    summary_patterns = ((r"Ran \d+ tests? across \d", r"Ran "),)
    interruption_patterns = ((r"Bailed out after \d", r"Bailed out"),)
    failure_count_pattern = r"^ *(\d+) fail$"
    test_count_pattern = r"Ran (\d+)"
    interrupted_summary_pattern = r"^ *[1-9]\d* errors?$"
    interrupting_error_pattern = r"\(unnamed\)$|(?:before|after)All hook"
    counts_errors = True
    _file: str | None = None

    @on_line(r"[._](test|spec)\.[cm]?[jt]sx?:\s*$", _FILE)
    def record_file(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._file = match[1]

    @on_line(r"\(fail\) ", rf"\(fail\) (.+?)(?: \(attempt \d+\))?(?:{_DURATION})?$")
    @on_line(r"✗ ", rf"✗ (.+?)(?: \(attempt \d+\))?{_DURATION}$")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.add_parsed_error(self._parse_errors(match[1], cursor))

    @on_line(r" \(attempt \d+\)", r"(?:\(pass\)|✓) (.+) \(attempt \d+\)")
    def parse_passed_retry(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.add_retried_attempt(self._parse_errors(match[1], cursor))

    @on_line(r"# Unhandled error between tests", r"# Unhandled")
    def parse_unhandled_error(self, _: re.Match[str], cursor: LineCursor) -> None:
        lines = [cursor.text, *cursor.consume_lines(limit=1), *consume_block(cursor, r"-{31}$", limit=100)]
        trace = next(iter(_parse_traces(lines)), Trace())
        self.add_failure(classify_load_failure(trace.build_failure(None, lines, cursor.line_number, self._file)))

    @on_line(r"\d tests? failed:", r"\d+ tests? failed:$")
    def skip_repeated_results(self, _: re.Match[str], cursor: LineCursor) -> None:
        if self.failures:
            consume_block(cursor, r"(?!\(fail\) |✗ |  \^ )", limit=2000)

    def read_summary(self, cursor: LineCursor) -> str:
        return "\n".join([*cursor.peek_lines_before(limit=6), cursor.text])

    def _parse_errors(self, test: str, cursor: LineCursor) -> Failure:
        output = cursor.peek_lines_before(re.compile(_PREVIOUS_RESULT), limit=500)
        notes = consume_block(cursor, r"(?!\s*\^ )", limit=3)  # such as `^ this test timed out after 20ms.`
        traces = _parse_traces(output) + [Trace(message=note.strip(" ^")) for note in notes]
        lines = [*output, cursor.text, *notes]
        failure = combine_traces(traces or [Trace()]).build_failure(test, lines, cursor.line_number, self._file)
        return replace(failure, excerpt="\n".join(_select_excerpt(lines)))


def _select_excerpt(lines: list[str]) -> list[str]:
    """Return `lines` from the code frame of the first error on."""
    preceding_lines, error_lines = split_at(lines, _ERROR)
    return preceding_lines[-7:] + error_lines


def _parse_traces(output: list[str]) -> list[Trace]:
    """Return a trace for each error in `output`. An error follows its code frame and ends with its stack."""
    traces = []
    end = len(output)
    for block in reversed(split_blocks(output, _ERROR)):
        end -= len(block)
        message_lines, rest = split_at([block[0].removeprefix("error: "), *block[1:]], r"\s+at |\s*\d+ \| ")
        trace = parse_javascript_error(message_lines + split_at(rest, r"(?!\s+at )")[0])
        has_code_frame = end >= 2 and output[end - 1].strip() == "^"
        traces.append(replace(trace, statement=output[end - 2].partition("| ")[2].strip() if has_code_frame else ""))
    return traces[::-1]
