"""What an Actions log says about whether one test was executed: the test's own result line, and the totals."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bot.parsing.cleaning import clean_line, strip_ansi_escapes
from bot.parsing.execution_counts import ExecutionCounts, count_executed_tests
from bot.parsing.names import is_same_test, tokenize_test_name

MAX_BUFFERED_LINE_BYTES = 1 << 20

_TIMESTAMP = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_DURATION = r"(?: \(?[\d.]+ ?m?s\)?)?$"
_PASSED_LINES = (
    re.compile(r"(\S+::.+?) PASSED\b"),  # pytest
    re.compile(r"(?:\[gw\d+\] \[ *\d+%\] )?PASSED (\S+::.+)"),
    re.compile(r"--- PASS: (\S+)"),  # Go
    re.compile(rf"[✓✔√] +(?:\d+ )?(.+?){_DURATION}"),  # Jest, Vitest, Mocha, Playwright, node:test
    re.compile(r"(?:test )?(.+?) \.\.\. ok$"),  # Cargo, unittest
    re.compile(r"\[ +OK \] (\S+)"),  # GoogleTest
)
_SKIPPED_LINES = (
    re.compile(r"(\S+::.+?) (?:SKIPPED|XFAIL)\b"),
    re.compile(r"(?:\[gw\d+\] \[ *\d+%\] )?(?:SKIPPED|XFAIL) (\S+::\S+)"),
    re.compile(r".*--deselect[ =][\"']?([^\s\"']+)"),
    re.compile(r"--- SKIP: (\S+)"),
    re.compile(rf"[○↓﹣-] +(?:skipped |\d+ )?(.+?){_DURATION}"),
    re.compile(r"(?:test )?(.+?) \.\.\. (?:ignored|skipped)\b"),
    re.compile(r"\[ +SKIPPED \] (\S+)"),
)


@dataclass(slots=True)
class ExecutionLog:
    counts: ExecutionCounts
    has_passed: bool = False  # A line names the test as passed.
    is_skipped: bool = False  # A line names it as skipped or deselected.


def parse_execution_log(chunks: Iterable[bytes], test: str) -> ExecutionLog:
    """Stream the log in `chunks`, and return its totals and the results that it prints for `test`."""
    log, tokens = ExecutionLog(ExecutionCounts()), tokenize_test_name(test)
    last_token = tokens[-1].encode(errors="replace")

    def scan_block(block: bytes) -> bytes:
        block = _TIMESTAMP.sub(b"", strip_ansi_escapes(block))
        if last_token in block:
            for line in (clean_line(raw).strip() for raw in block.split(b"\n") if last_token in raw):
                log.has_passed |= _is_result_line(_PASSED_LINES, line, tokens)
                log.is_skipped |= _is_result_line(_SKIPPED_LINES, line, tokens)
        return block

    log.counts = count_executed_tests(map(scan_block, _iterate_line_blocks(chunks)))
    return log


def _is_result_line(patterns: Iterable[re.Pattern[str]], line: str, tokens: tuple[str, ...]) -> bool:
    matches = filter(None, (pattern.match(line[:1000]) for pattern in patterns))
    return any(is_same_test(tokenize_test_name(match[1]), tokens) for match in matches)


def _iterate_line_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    remainder = b""
    for chunk in chunks:
        block, _, remainder = (remainder[:MAX_BUFFERED_LINE_BYTES] + chunk).rpartition(b"\n")
        yield block
    yield remainder
