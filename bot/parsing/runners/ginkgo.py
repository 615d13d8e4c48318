"""Ginkgo, versions 1 and 2."""

import re
from collections import Counter
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.traces.ginkgo import GINKGO_LOCATION_PATTERN, parse_ginkgo_trace, parse_ginkgo_v1_error
from bot.parsing.traces.trace import Trace

_SECONDS = r"\[[\d.]+ seconds\]"
_STATES = r"FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED"
_BLOCK_END = compile_regex(r"-{30}$|Summarizing \d+ Failure|Ran \d+ of \d+ Specs")
_NODE = compile_regex(
    r"\[Top Level\]|TOP-LEVEL|\[(?:It|Measurement|(?:Just|Report)?(?:Before|After)(?:Each|All)|DeferCleanup[^]]*)\]"
)
_NODE_OF_LOCATION = compile_regex(r"^\s*\[\w+\] (?=\S+\.go:\d+$)")
_LABELS = compile_regex(r" \[(?:[^]A-Z]*|[^],]*, [^]]*)\]$")
_STOPPED_STATES = ("INTERRUPTED", "ABORTED")


class GinkgoParser(LogParser):
    name = "ginkgo"
    fail_fast_pattern = r"ginkgo.*[-.](fail-fast|failFast)|Spec skipped because an? (earlier spec|BeforeAll)"
    continues_after_failure = False
    announced_count = 0

    @on_line(r"Random Seed: \d", r"Random Seed: (\d+)")
    @on_line(r" - \d+/\d+ specs", r"\[(\d+)\] .* - \d+/\d+ specs")
    def start_run(self, match: re.Match[str], cursor: LineCursor) -> None:
        if " specs" in cursor.text or any("Running Suite: " in line for line in cursor.peek_lines_before(limit=4)):
            self.finish_run()
            self.is_running, self.seed = True, match[1]

    @on_line(r"(Will run|Ran) \d+ of \d+ [Ss]pecs", r"(Will run|Ran) (\d{1,9}) of ")
    def compare_spec_counts(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Mark a failed run as stopped early if it ran fewer specs than it announced."""
        has_failed = any(not failure.passed_on_retry for failure in self.failures)
        if match[1] == "Ran" and has_failed and int(match[2]) < self.announced_count:
            self.state.mark_interrupted()
        self.announced_count = 0 if match[1] == "Ran" else int(match[2])

    @on_line(rf"\[({_STATES})\]( DURING.*)? {_SECONDS}", rf"(?:[•+][!.]*|\[[\w ()]+\]) \[({_STATES})\]")
    @on_line(
        rf"(Failure|Panic|Timeout)( in Spec .*)? {_SECONDS}",
        r"(?:[•+SP]*[!.]* )?(Failure|Panic|Timeout) (?:in Spec|\[)",
    )
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        lines = [cursor.text, *cursor.consume_lines(_BLOCK_END, limit=20_000)]
        test, file, heading_length = _parse_heading(lines[1:])
        trace = parse_ginkgo_trace(lines) if match[1].isupper() else parse_ginkgo_v1_error(lines, 1 + heading_length)
        if not trace:  # With -vv, the failure was printed as it happened.
            lines = cursor.peek_lines_before(_BLOCK_END, limit=500) + lines
            trace = parse_ginkgo_trace(lines) or Trace()
        kind = FailureKind.TIMEOUT if match[1] in ("TIMEDOUT", "Timeout") else None
        self.add_failure(trace.build_failure(test, lines, cursor.line_number, file, kind))
        if match[1] in _STOPPED_STATES:
            self.state.mark_incomplete()

    @on_line(r"\[FLAKEY TEST - TOOK", r"\S+ \[FLAKEY TEST")
    def parse_flaky_spec(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Add a spec that passed on retry. With `-v`, its name and failed attempts precede this line."""
        lines = cursor.consume_lines(_BLOCK_END)
        lines = lines if _parse_heading(lines)[0] else cursor.peek_lines_before(_BLOCK_END, limit=2000)
        test, file, _length = _parse_heading(lines)
        failure = (parse_ginkgo_trace(lines) or Trace()).build_failure(
            test, [cursor.text, *lines], cursor.line_number, file
        )
        if test:
            self.add_failure(replace(failure, passed_on_retry=True))

    @on_line(r"Summarizing \d+ Failure", r"Summarizing ")
    def parse_failure_list(self, _: re.Match[str], cursor: LineCursor) -> None:
        if not any(not failure.passed_on_retry for failure in self.failures):
            for line in cursor.consume_lines(_BLOCK_END):
                if entry := re.match(r"\s*\[(?:FAIL|Fail|PANICKED!|Panic!|TIMEDOUT)\] (.+)", line):
                    self.add_failure(Failure(_normalize_spec_name(entry[1]), excerpt=line, line=cursor.line_number))

    @on_line(r"(FAIL|SUCCESS)! -", r"(FAIL|SUCCESS)! -(-?)")
    @on_line(r" SUCCESS! [\d.]+[µmnh]?", r"(?:\[\d+\] .*|[•+SP]*) (SUCCESS)! \d()")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        failed_count = re.search(r"(\d{1,9}) Failed", cursor.text)
        reported_count = 0 if match[1] == "SUCCESS" else int(failed_count[1]) if failed_count and match[2] else None
        if reported_count == 0 and match[1] == "FAIL":  # A suite's own node failed.
            reported_count = None
        if reported_count is not None and (not reported_count or "Flaked" in cursor.text):
            self._mark_recovered_attempts(reported_count)
        self.end_run(reported_count)

    @on_line(r"ginkgo.*-(keep-going|keepGoing)")
    def record_keep_going(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.continues_after_failure = True

    @on_line(r"There were failures detected in the following suites")
    def parse_failed_suites(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Check a run of several suites, which by default stops at the first failed suite."""
        if not self.continues_after_failure or any(
            "[Compilation failure]" in line for line in cursor.peek_lines_after(limit=50)
        ):
            self.state.mark_incomplete()

    def _mark_recovered_attempts(self, reported_count: int) -> None:
        """Mark the specs that passed on retry.

        Version 1 prints all failed attempts alike; the specs that never passed have the most attempts.
        """
        attempt_counts = Counter(failure.test for failure in self.failures if not failure.passed_on_retry)
        max_attempt_count = max(attempt_counts.values(), default=0)
        persistent_tests = (
            {test for test, count in attempt_counts.items() if count == max_attempt_count} if reported_count else set()
        )
        if len(persistent_tests) == reported_count and (max_attempt_count > 1 or not reported_count):
            last_failures = {failure.test: failure for failure in self.failures}
            self.failures = [
                replace(failure, passed_on_retry=test not in persistent_tests)
                for test, failure in last_failures.items()
            ]


def _parse_heading(lines: list[str]) -> tuple[str | None, str | None, int]:
    """Return the spec's name, its file and the heading's line count.

    The heading is one text and location, or one such pair for each container.
    """
    lines = [_NODE_OF_LOCATION.sub("", line) for line in lines[:100]]
    texts, file = [], None
    for text, location in zip(lines[::2], lines[1::2], strict=False):
        if (
            not text.strip()
            or GINKGO_LOCATION_PATTERN.match(text)
            or not (location_match := GINKGO_LOCATION_PATTERN.match(location))
        ):
            break
        texts.append(text)
        file = location_match[1]
    return _normalize_spec_name(" ".join(texts)) or None, file, 2 * len(texts)


def _normalize_spec_name(text: str) -> str:
    """Return the spec's full text without its labels and the type of the failed node."""
    return _LABELS.sub("", " ".join(_NODE.sub("", text).split()))
