"""The closing lines of test runners and other checks, which passing runs print too."""

import re
from dataclasses import replace
from functools import partial

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import LineTrigger, LogParser, on_line
from bot.parsing.timeline import ForeignFailure, RunSummary, ToolResult
from bot.parsing.traces.trace import Trace

# Runner, prefilter pattern, line pattern. The test count is the sum of the numbers in the line pattern's groups.
_RUN_SUMMARIES = (
    (
        "pytest",
        r"\d (passed|failed|errors?|skipped|warnings?|reruns?|deselected|xfailed|xpassed|subtests \w+) in \d",
        r"(?:=+ )?(?:(\d+) failed,? )?(?:(\d+) passed,? )?(?:(\d+) skipped,? )?(?:\d+ (?!error)[a-z ]+,? )*"
        r"(?:(\d+) errors?,? )?(?:\d+ [a-z ]+,? )*in [\d.]+ ?s",
    ),
    ("unittest", r"Ran \d+ tests? in ", r"Ran (\d+) tests? in [\d.]+s"),
    ("jest", r"Tests: +(\d+ \w+, )*\d+ total", r"Tests: .*?(\d+) total$"),
    ("vitest", r" Tests  \d+ \w+", r"\s*Tests  .*\((\d+)\)$"),
    ("jasmine", r"\d specs?, \d+ failure", r"(\d+) specs?, "),
    ("playwright", r"Running \d+ tests? using \d", r"Running (\d+) tests? using"),
    ("node:test", r"(ℹ|#) tests +\d", r"[ℹ#] tests +(\d+)$"),
    ("go", r"(ok  |FAIL)\s+\S+\s+(\(cached\)|\d+\.\d+s)", r"(?:ok|FAIL)\s"),
    ("go", r"DONE (\d+ runs, )?\d+ tests?", r"DONE (?:\d+ runs, )?(\d+) test"),
    ("ginkgo", r"Ran \d+ of \d+ Specs", r"Ran (\d+) of"),
    ("cargo", r"test result: \w+\. \d+ passed", r"test result: \w+\. (\d+) passed; (\d+) failed"),
    ("nextest", r"\d tests? run: \d", r"\s*Summary \[.*?\] +(\d+)"),
    ("maven", r"Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(, Flakes: \d+)?\s*$", r".*?Tests run: (\d+)"),
    ("dotnet", r"ed! +- Failed: ", r"\w+! .*Total: +(\d+)"),
    ("rspec", r"\d examples?, \d+ failure", r"(\d+) examples?, "),
    ("minitest", r"\d assertions, \d+ failures", r"(\d+) (?:runs|tests), "),
    ("exunit", r"\d tests?, \d+ failure", r"(?:\d+ \w+, )*?(\d+) tests?, \d+ failure"),
    ("phpunit", r"OK \(\d+ tests?, |Tests: \d+, Assertions", r"(?:OK \(|Tests: )(\d+)"),
    ("gtest", r"\d tests? from \d+ test \w+ ran", r"\[=+\] (\d+) test"),
    ("ctest", r"% tests passed", r"\d+% tests passed.* out of (\d+)"),
    ("bazel", r"Executed \d+ out of \d+ test", r"Executed \d+ out of (\d+)"),
)
# The key is the command's `Invocation.name`. The value is both the prefilter pattern and the line pattern.
_TOOL_RESULTS = frozendict(
    {
        "mypy": r"Success: no issues found in \d",
        "pyright": r"0 errors, \d+ warnings?, \d+ (informations?|notes?)",
        "ruff": r"All checks passed!|\d+ files? already formatted",
        "black": r"\d+ files? (would be )?left unchanged",
        "pylint": r"Your code has been rated at",
        "bandit": r"Test results:\s*$",
        "lint-imports": r"Contracts: \d+ kept",
        "sphinx-build": r"build succeeded",
        "coverage report": r"TOTAL +\d+ +\d+ [ \d.]+%",
        "prettier": r"All matched files use Prettier",
        "rubocop": r"\d+ files? inspected, no offenses",
        "phpstan": r" ?\[OK\] No errors",
        "golangci-lint": r"0 issues\.",
    }
)
# Runner, prefilter pattern, line pattern. A runner's line counts only in a step where its own parser found no failure,
# as happens behind an unknown line prefix or with an unsupported reporter.
_FAILURE_SUMMARIES = (
    ("robot", r"\d tests?, \d+ passed, [1-9]\d* failed", r"\d+ tests?, "),
    ("bun", r" [1-9]\d* fail\s*$", r" *\d+ fail$"),
    ("sbt", r"\*\*\* \d+ TESTS? FAILED \*\*\*", ""),
    ("catch2", r"test cases: .*\| +[1-9]\d* failed", r"test cases: "),
    ("doctest", r"test cases: .*\| +[1-9]\d* failed", r"\[doctest\] test cases: "),
    ("xctest", r"Executed \d+ tests?, with [1-9]\d* failure", r"\s*Executed "),
    ("testthat", r"\[ FAIL [1-9]\d* \| WARN ", r"\[ FAIL "),
    ("dart", r"\d: Some tests failed\.", ""),
    ("julia", r"Some tests did not pass: \d", ""),
    ("webdriverio", r"Spec Files:\s.* [1-9]\d* failed", r"Spec Files:"),
    ("pest", r"Tests: +[1-9]\d* failed.*\(\d+ assertions\)", r"\s*Tests: "),
    ("lit", r"Failed Tests \(\d+\):", r"Failed Tests"),
    ("cucumber", r"\d scenarios? \([1-9]\d* failed", r"\d+ scenario"),
    ("behave", r"\d scenarios? passed, [1-9]\d* failed", r"\d+ scenario"),
    ("pre-commit", r"- hook id: ", r"- hook id: "),  # printed under a hook that failed
    ("coverage", r"Coverage failure: total of|Failure\. Coverage is below", ""),
    ("coverage", r"SimpleCov failed with exit|Coverage checks have not", ""),
)


class SummaryParser(LogParser):
    @classmethod
    def list_triggers(cls) -> list[LineTrigger]:
        return [
            *super().list_triggers(),
            *(
                LineTrigger(prefilter, line, partial(_record_run, runner=runner))
                for runner, prefilter, line in _RUN_SUMMARIES
            ),
            *(
                LineTrigger(prefilter, line, partial(_record_foreign_failure, runner=runner))
                for runner, prefilter, line in _FAILURE_SUMMARIES
            ),
            *(LineTrigger(line, line, partial(_record_tool_result, name=name)) for name, line in _TOOL_RESULTS.items()),
        ]

    @on_line(r"\d passing \(\d", r"\s*(\d{1,9}) passing \(\d")
    def parse_mocha_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        other_counts = re.findall(
            r"(?m)^\s*(\d{1,9}) (?:pending|failing)$", "\n".join(cursor.peek_lines_after(limit=2))
        )
        test_count = sum(map(int, [match[1], *other_counts]))
        self.timeline.add_event(RunSummary(cursor.line_number, cursor.label, "mocha", test_count))


def _record_foreign_failure(parser: SummaryParser, _: re.Match[str], cursor: LineCursor, runner: str) -> None:
    if _is_failure(cursor):
        lines = [*cursor.peek_lines_before(limit=20), cursor.text, *cursor.peek_lines_after(limit=5)]
        failure = Trace(message=cursor.text.strip()).build_failure(None, lines, cursor.line_number)
        parser.timeline.add_event(ForeignFailure(cursor.line_number, cursor.label, replace(failure, runner=runner)))


def _is_failure(cursor: LineCursor) -> bool:
    """Return False for the hook id that `pre-commit --verbose` prints under a hook that passed."""
    return not cursor.text.startswith("- hook id") or "".join(cursor.peek_lines_before(limit=1)).endswith("Failed")


def _record_run(parser: SummaryParser, match: re.Match[str], cursor: LineCursor, runner: str) -> None:
    test_count = sum(int(count[:9]) for count in match.groups() if count) if match.groups() else None
    parser.timeline.add_event(RunSummary(cursor.line_number, cursor.label, runner, test_count))


def _record_tool_result(parser: SummaryParser, _: re.Match[str], cursor: LineCursor, name: str) -> None:
    parser.timeline.add_event(ToolResult(cursor.line_number, cursor.label, name))
