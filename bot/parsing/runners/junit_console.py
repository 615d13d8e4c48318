"""The JUnit Platform's summary, as its console launcher prints it."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, consume_block, sum_counts
from bot.parsing.traces.chains import build_test_method_failure
from bot.parsing.traces.java import parse_java_error

_ANT_PREFIX = r"(?: +\[\w+\] ?)?"


class JUnitConsoleParser(BlockParser):
    name = "junit"
    summary_patterns = ((r"\d tests failed +\]", rf"{_ANT_PREFIX}\[ +\d+ tests failed"),)
    failure_count_pattern = r"(\d+) (?:tests|containers) failed"
    test_count_pattern = r"(\d+) tests (?:successful|failed)"
    interrupted_summary_pattern = r"[1-9]\d* containers failed"
    counts_errors = True

    @on_line(r"Source \[(className|classpathResourceName|file|uri) = ", rf"{_ANT_PREFIX}\s*\w+Source \[(.*)\]$")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        heading = _strip_prefix("".join(cursor.peek_lines_before(limit=1))).strip()
        end_pattern = (
            rf"{_ANT_PREFIX}\s*(?:(?:JUnit [\w ]+|Cucumber|Spock|TestNG|jqwik.*):\S|Test run finished|\w+Source \[)"
        )
        block = [_strip_prefix(line) for line in consume_block(cursor, end_pattern)]
        test = ".".join(re.findall(r"(?:className|methodName) = '([^']*)'", match[1])) or heading
        if invocation := re.search(r":(\[\d+\]) ", heading):
            test += invocation[1]
        trace = parse_java_error([_normalize_line(line) for line in block if line.strip() != "[...]"])
        self.add_parsed_error(build_test_method_failure(trace, test or None, [heading, *block], cursor.line_number))

    def read_summary(self, cursor: LineCursor) -> str | None:
        if "[junitlauncher]" in cursor.text and not self.failures:  # The Ant parser reports that task's failures.
            return None
        return "\n".join([*cursor.peek_lines_before(re.compile(r".*Test run finished"), limit=11), cursor.text])

    def matches_summary(self, summary: str) -> bool:
        finished_count = sum_counts(r"(\d+) tests (?:successful|failed|skipped|aborted)", summary)
        return super().matches_summary(summary) and finished_count >= sum_counts(r"(\d+) tests found", summary)


def _strip_prefix(line: str) -> str:
    return re.sub(f"^{_ANT_PREFIX}", "", line)


def _normalize_line(line: str) -> str:
    """Return `line` as the JVM would print it: the summary indents exceptions and omits `at` from frames."""
    line = line.strip().removeprefix("=> ")
    return f"\tat {line}" if re.fullmatch(r"[\w.$/@<>-]+\([\w .:$-]+\)", line) else line
