"""What a run's output says about whether its tests were executed: counts, empty selections and cached results."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import re2

from bot.parsing.cleaning import strip_ansi_escapes

# A summary line, then the pattern whose numbers add up to the executed tests, and the one for the skipped tests.
_PASSED_OR_FAILED = r"(\d+) (?:passed|failed|flaky|errors?|xfailed|xpassed|expected fail)\b"
_SKIPPED = r"(\d+) (?:skipped|todo|pending|ignored|deselected)\b"
_OUTCOMES = r"(?:passed|failed|errors?|skipped|deselected|xfailed|xpassed|warnings?)"
_SUMMARIES = (
    (
        rf"(?:=+ )?(?:\d+ {_OUTCOMES}(?:, \d+ [a-z ]+)*|no tests ran) in [\d.]+ ?s",
        _PASSED_OR_FAILED,
        _SKIPPED,
    ),  # pytest
    (r"Tests: +(?:\d+ \w+, )*\d+ total", _PASSED_OR_FAILED, _SKIPPED),  # Jest
    (r" +Tests  (?:\d+ \w.*\(\d+\)|no tests)", _PASSED_OR_FAILED, _SKIPPED),  # Vitest
    (r"  \d+ (?:passed \([\d.]+\w+\)|failed|flaky|skipped)$", _PASSED_OR_FAILED, _SKIPPED),  # Playwright
    (r"  \d+ (?:passing \(\d+\w+\)|failing|pending)$", r"(\d+) (?:passing|failing)", _SKIPPED),  # Mocha
    (r"test result: \w+\. \d+ passed", _PASSED_OR_FAILED, _SKIPPED),  # Cargo
    (r"(?:ℹ|#) (?:pass|fail|skipped) \d+$", r"(?:pass|fail) (\d+)", r"skipped (\d+)"),  # node:test
    (r"\[=+\] \d+ tests? from .* ran", r"\] (\d+)", r"(?!)"),  # GoogleTest
    (r"Ran \d+ of \d+ Specs", r"Ran (\d+)", r"(?!)"),  # Ginkgo
    (r"Executed \d+ out of \d+ test", r"Executed (\d+)", r"(?!)"),  # Bazel
    (r"OK \(\d+ tests?, ", r"\((\d+)", r"(?!)"),  # PHPUnit
    (r"\w+! +- Failed: +\d+, Passed", r"(?:Failed|Passed): +(\d+)", r"Skipped: +(\d+)"),  # .NET
)
# The same for runners whose total includes the skipped tests.
_TOTALS = (
    (
        r"Ran \d+ tests? in [\d.]+s|(?:OK|FAILED|NO TESTS RAN) \(.*skipped=\d",
        r"Ran (\d+)",
        r"skipped=(\d+)",
    ),  # unittest
    (r"\d+ (?:examples?|specs?|tests?), \d+ failures?", r"^(\d+)", r"(\d+) (?:pending|skipped|excluded)"),
    (r"\d+ runs, \d+ assertions", r"^(\d+)", r"(\d+) skips"),  # Minitest
    (r"(?:\[\w+\] )?Tests run: \d+, .*Skipped: \d+$", r"run: (\d+)", r"Skipped: (\d+)"),  # Maven
    (r"DONE \d+ tests?", r"DONE (\d+)", r"(\d+) skipped"),  # gotestsum
)
_GO_TEST = r'(?: *|\{.*"Output":" *)--- (PASS|FAIL|SKIP): '
_GO_PACKAGE = r'(?:\{.*"Output":")?(?:ok  |FAIL)(?:\t|\\t)'
_NO_TESTS = (
    r"\?   \t\S+\t\[no test files\]|testing: warning: no tests to run"
    r'|(?:ok  |\{.*"Output":").*\[no (?:tests to run|test files)\]'
    r"|(?:Error: )?No (?:tests?|test files|specs|examples) (?:were )?(?:found|executed)"
    r"|ERROR: (?:file or directory )?not found: |(?:\[\w+\] )?(?:No tests to run|Tests are skipped)\."
    r"|No test (?:matches the given|is available)|.*No tests (?:found for given includes|were executed)"
)
_NO_CACHE_OPTIONS = frozendict(
    {
        r'(?:ok  |\{.*"Output":"ok  )\S*\s?\S+(?:\t|\\t)\(cached\)': "-count=1",
        r"\S*//\S+ +\(cached\) PASSED": "--nocache_test_results",
        r"> Task \S*:\w*[tT]est (?:UP-TO-DATE|FROM-CACHE)$": "--rerun after the test task",
        r"\S+:test\S*: cache hit": "--force",
        r"> nx run \S+:test\S* +\[(?:(?:local|remote) cache|existing outputs match)": "--skip-nx-cache",
    }
)
# One RE2 pass selects the few lines that the patterns above have to examine.
_LINE_PATTERNS = (*(line for line, _, _ in _SUMMARIES + _TOTALS), _GO_TEST, _GO_PACKAGE, _NO_TESTS, *_NO_CACHE_OPTIONS)
_RELEVANT_LINE = re2.compile(f"(?m)^(?:{'|'.join(_LINE_PATTERNS)}).*".encode())


@dataclass(slots=True)
class ExecutionCounts:
    executed_count: int | None = None  # None if no known runner printed a count
    skipped_count: int = 0
    rerun_count: int = 0  # pytest-rerunfailures names a test that it ran again only with -v or -rR
    no_cache_option: str | None = None  # set if a result came from a cache

    def add_tests(self, executed_count: int, skipped_count: int = 0) -> None:
        self.executed_count = (self.executed_count or 0) + executed_count
        self.skipped_count += skipped_count


def count_executed_tests(blocks: Iterable[bytes]) -> ExecutionCounts:
    """Add up the summaries of every runner in `blocks`, each of which consists of whole lines."""
    counts, has_go_tests, has_go_packages = ExecutionCounts(), False, False
    for block in blocks:
        for match in _RELEVANT_LINE.finditer(strip_ansi_escapes(block).replace(b"\r", b"")):
            line = match[0][:1000].decode(errors="replace")
            counts.no_cache_option = counts.no_cache_option or _find_no_cache_option(line)
            if go_test := re.match(_GO_TEST, line):
                has_go_tests = True
                counts.add_tests(go_test[1] != "SKIP", go_test[1] == "SKIP")
            elif re.match(_NO_TESTS, line):
                counts.add_tests(0)
            elif re.match(_GO_PACKAGE, line):
                has_go_packages = True
            else:
                _add_summary_line(counts, line)
    if has_go_packages and not has_go_tests and not counts.executed_count:
        counts.executed_count = None  # Without -v, Go does not name the tests that passed.
    return counts


def _find_no_cache_option(line: str) -> str | None:
    return next((option for pattern, option in _NO_CACHE_OPTIONS.items() if re.match(pattern, line)), None)


def _add_summary_line(counts: ExecutionCounts, line: str) -> None:
    for patterns in _SUMMARIES + _TOTALS:
        line_pattern, count_pattern, skipped_pattern = patterns
        if re.match(line_pattern, line):
            test_count, skipped_count = _sum_numbers(count_pattern, line), _sum_numbers(skipped_pattern, line)
            counts.add_tests(test_count - skipped_count if patterns in _TOTALS else test_count, skipped_count)
            counts.rerun_count += _sum_numbers(r"(\d+) reruns?\b", line)
            return


def _sum_numbers(pattern: str, line: str) -> int:
    return sum(map(int, re.findall(pattern, line)))
