"""XCTest and Swift Testing, under `swift test` and xcodebuild, and XCTest through xcpretty or xcbeautify."""

import re

from bot.domain.failure import FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import NO_LABEL, BlockParser, build_frame, consume_block, join_message, sum_counts
from bot.parsing.traces.trace import Trace

_XCTEST_NAME = r"-\[[\w.]+ [^\]]+\]|\w+\.\w+"
_XCTEST_BLOCK_END = r"\s*(?:Test [CcS]\w+ '|.+:\d+: (?:error|warning): |t = +\d|\d{4}-\d\d-\d\d |Executed \d|\*\* TEST)"
_SYMBOL = r"\s*(?:[^\x00-\x7f]+ +)?"  # differs between platforms


class XCTestParser(BlockParser):
    name = "xctest"
    start_patterns = ((r"Test Suite '(All|Selected) tests' started", r"\s*Test Suite "),)
    summary_patterns = ((r"Executed \d+ tests?, with ", r"\s*Executed "),)
    interruption_patterns = ((r"Restarting after unexpected exit|Exited with (unexpected )?signal code", ""),)
    failure_count_pattern = r"(\d+) failures?"
    test_count_pattern = r"Executed (\d+)"
    counts_errors = True
    interrupting_error_pattern = r"^Test crashed|^Crash: "
    _is_in_error_list = False

    @on_line(r"\d: error: (-\[|\w+\.\w+ : )", rf"{NO_LABEL}\s*+(.*?):(\d+): error: ({_XCTEST_NAME}) : (.*)")
    def parse_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(cursor, _XCTEST_BLOCK_END, limit=30)
        frames = () if match[1].startswith("<") else (build_frame(match[1], match[2]),)
        trace = Trace(message=join_message([match[4], *block]).removesuffix(" -"), frames=frames)
        self.add_error(_normalize_name(match[3]), trace, [cursor.text, *block], cursor)

    @on_line(r"Test [Cc]ase '.*' (passed|failed) ", rf"\s*Test [Cc]ase '({_XCTEST_NAME})(?:\(\))?' (passed|failed) ")
    def parse_result(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record a retry that passed, or a failure whose error is not printed, as in xcodebuild's parallel runs."""
        test = _normalize_name(match[1])
        failure = next((failure for failure in self.failures if failure.test == test), None)
        if failure and match[2] == "passed":
            self.failures.remove(failure)
            self.add_retried_attempt(failure)
        elif not failure and match[2] == "failed":
            self.add_error(test, Trace(), [cursor.text], cursor)

    @on_line(r"\.swift:\d+: (Fatal error|\w+ failed)", rf"{NO_LABEL}(\S+\.swift):(\d+): ((?:Fatal error|\w+ failed).*)")
    def parse_crash(self, match: re.Match[str], cursor: LineCursor) -> None:
        events = re.findall(rf"Test Case '({_XCTEST_NAME})' (\w+)", "\n".join(cursor.peek_lines_before(limit=50)))
        if events and events[-1][1] == "started":
            trace = Trace(message=match[3], frames=(build_frame(match[1], match[2]),))
            self.add_error(_normalize_name(events[-1][0]), trace, [cursor.text], cursor, kind=FailureKind.CRASH)

    @on_line(r"(✗|✖) test\w+, ", r"\s*[✗✖] (test\w+), (.*)")
    def parse_formatted_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.add_error(match[1], Trace(message=match[2].removesuffix(" -")), [cursor.text], cursor)

    @on_line(r"  test\w+, ", r"  (test\w+), (.*)")
    def parse_listed_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Parse an entry of xcpretty's final list, which repeats every error with its class and location."""
        block = list(filter(None, cursor.peek_lines_after(re.compile(r"  test\w+, |\S|\s*Executed "), limit=25)))
        if not (location := re.fullmatch(r"  (.+\.(?:swift|mm?)):(\d+)", "".join(block[:1]))):
            return
        if not self._is_in_error_list:
            self.failures, self.error_count, self._is_in_error_list = [], 0, True
        class_names = [line for line in cursor.peek_lines_before(limit=1000) if re.fullmatch(r"[\w.]+", line)]
        trace = Trace(message=match[2].removesuffix(" -"), frames=(build_frame(location[1], location[2]),))
        self.add_error(".".join([*class_names[-1:], match[1]]), trace, [cursor.text, *block], cursor)

    def read_summary(self, cursor: LineCursor) -> str | None:
        """Skip the counts of each class and bundle, which those of the whole run repeat."""
        self._is_in_error_list = False
        previous_line = next(filter(None, reversed(cursor.peek_lines_before(limit=2))), "")
        return None if re.match(r"\s*Test Suite '(?!(?:All|Selected) tests')", previous_line) else cursor.text


class SwiftTestingParser(BlockParser):
    name = "swift-testing"
    start_patterns = ((r"Test run started\.", rf"{_SYMBOL}Test run started"),)
    summary_patterns = ((r"Test run with \d+ tests? ", rf"{_SYMBOL}Test run with .* (?:passed|failed) after "),)
    test_count_pattern = r"run with (\d+)"

    @on_line(
        r" recorded an issue",
        rf"{_SYMBOL}(Test|Suite) (.+?) recorded an issue(?: with \d+ arguments? .*?)??(?: at (\S+):(\d+):\d+)?: (.*)",
    )
    def parse_issue(self, match: re.Match[str], cursor: LineCursor) -> None:
        if match[1] == "Suite":  # A trait of the suite failed, so its tests did not run.
            self.state.mark_interrupted()
        block = consume_block(cursor, rf"(?! |{_SYMBOL}(?<=\s))|{_SYMBOL}(?:Test|Suite) ", limit=50)
        details = [re.sub(rf"^{_SYMBOL}", "", line) for line in block]
        frames = (build_frame(match[3], match[4]),) if match[3] else ()
        trace = Trace(message=join_message([match[5], *details]), frames=frames)
        self.add_error(match[2].strip('"'), trace, [cursor.text, *block], cursor, match[3])

    def matches_summary(self, summary: str) -> bool:
        """Compare with the number of issues, which includes known issues and warnings only if the run failed."""
        if " passed after " in summary:
            return not self.error_count
        return self.error_count == sum_counts(r"(\d+) issue", summary) - sum_counts(r"(\d+) (?:known|warn)", summary)


def _normalize_name(name: str) -> str:
    """Return `-[Module.Class method]` as `Module.Class.method`."""
    return name.strip("-[]").replace(" ", ".")
