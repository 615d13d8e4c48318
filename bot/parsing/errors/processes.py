"""Process crashes and timeouts, and the failed tests of runners that have no parser."""

import re

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.traces.trace import Trace

_SIGNALS = "Segmentation fault|Bus error|Illegal instruction|Floating point exception|Abort(ed| trap)|Killed"
_UNPARSED_TEST_WEIGHT = 1  # above an infrastructure error, below a crash


class ProcessErrorParser(LogParser):
    @on_line(rf"({_SIGNALS}) +\(core dumped\)|\d +({_SIGNALS})(: \d+)?  ", rf".*?({_SIGNALS})")
    @on_line(r"Segmentation fault(: 11)?\s*$", r"(Segmentation fault)")
    @on_line(r"#  SIG[A-Z]+ \(0x|#  EXCEPTION_[A-Z_]+ \(0x", r"#  (\w+)")  # the JVM's crash report
    @on_line(r"\[BUG\] (Segmentation fault|Bus Error)", r".*\[BUG\] (\w+ \w+)")
    @on_line(r"ERROR: [A-Z][a-z]+Sanitizer: ", r".*ERROR: (\w+Sanitizer: [\w-]+)")
    def record_crash(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.add_crash(lambda: _build_failure(FailureKind.CRASH, match[1], cursor, previous_line_count=12))

    @on_line(rf"make(\[\d+\])?: \*\*\* \[.*\] ({_SIGNALS}|Error 13\d)")
    def record_crash_under_make(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()

    @on_line(r"has exceeded the maximum execution time", r"(?:Error: )?The job ")
    @on_line(r"The action .* has timed out", r"(?:Error: )?The action")
    @on_line(r"No output has been received in the last|The job exceeded the maximum time limit", r"No output|The job")
    @on_line(r"Build timed out \(after|Cancelling nested steps due to timeout", r"Build timed|Cancelling")
    @on_line(r"Too long with no output|Job failed: execution took longer", r"Too long|ERROR: Job")
    @on_line(r"ran longer than the maximum time of", r"The job ")
    def record_timeout(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Add a job or step timeout, without the runner's name in its message."""
        self.state.add_failure(
            _build_failure(
                FailureKind.TIMEOUT,
                re.sub(r" running on .*? (?=has |ran )", " ", cursor.text),
                cursor,
                previous_line_count=25,
            )
        )

    @on_line(r"\*\*\* FAILED \*\*\*|: error: -\[|XCTAssert\w* failed|_SUITE:\w+ failed on line")
    @on_line(r"(✗|✘) |\[ *FAIL(ED)? *\] ", r"\s*(?:✗|✘|\[ *FAIL(?:ED)? *\]) +\S")
    @on_line(r"Running the tests in .* failed|── (Failure|Error) \(|Test Failed at ")
    def record_unparsed_test_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Add the error of a runner without a parser, such as Common Test, as a candidate with no test name."""
        if self.state.can_add_candidate_error(FailureKind.OTHER, 1):
            self.state.add_candidate_error(
                _build_failure(FailureKind.OTHER, cursor.text.strip(), cursor, previous_line_count=4),
                _UNPARSED_TEST_WEIGHT,
            )


def _build_failure(kind: FailureKind, message: str, cursor: LineCursor, previous_line_count: int) -> Failure:
    lines = [
        *cursor.peek_lines_before(limit=previous_line_count),
        cursor.text,
        *cursor.peek_lines_after(limit=29 - previous_line_count),
    ]
    return Trace(message=message).build_failure(None, lines, cursor.line_number, kind=kind)
