"""Ant's junit and junitlauncher tasks, with the plain and brief formatters."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.maven_names import qualify_jvm_test_name
from bot.parsing.state import ParseState
from bot.parsing.traces.chains import build_test_method_failure
from bot.parsing.traces.java import parse_java_error
from bot.parsing.traces.trace import Trace

_TASK = r"\s*\[junit(?:launcher)?\] ?"
_FAILED_STATUS = r"\s*(?:FAILED|Caused an ERROR)$"
_PREFIX = compile_regex(_TASK)
_CASE = compile_regex(rf"{_TASK}Testcase: (.+) took [\d.,]+ sec")
_BLOCK_END = compile_regex(rf"(?!{_TASK})|{_TASK}(?:Test(?:case|suite|s run)?: |Test \S+ FAILED|Running \S+$|-{{10}})")


class AntParser(LogParser):
    name = "ant"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self.suite = ""
        self.failure_counts: dict[str, int] = {}  # by class, since the summary and the formatter both print them

    @on_line(
        r"\[junit(launcher)?\] (Testsuite:|Running) ", rf"{_TASK}(?:Testsuite:|Running) ([\w.$]+)(?: in thread \d+)?$"
    )
    @on_line(r"\[junitlauncher\] Testcase: ", rf"{_TASK}Testcase: ([\w.$]+)$")
    def start_suite(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.suite, self.is_running = match[1], True

    @on_line(
        r"\[junit(launcher)?\] Tests run: ", rf"{_TASK}Tests run: \d+, Failures: (\d{{1,9}})(?:, Errors: (\d{{1,9}}))?"
    )
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        if count := int(match[1]) + int(match[2] or 0):
            self.failure_counts[self.suite] = count

    @on_line(r"\[junit\] .*(FAILED|Caused an ERROR)\s*$", rf"{_TASK}(?:Testcase: (.*):)?{_FAILED_STATUS}")
    @on_line(r"\[junitlauncher\] Test: .* FAILED", rf"{_TASK}Test: (.+) took .* FAILED")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a failed test. The plain formatter names it on the previous line."""
        previous_case = _CASE.match("".join(cursor.peek_lines_before(limit=1)))
        test = qualify_jvm_test_name(match[1] or (previous_case[1] if previous_case else ""), self.suite).replace(
            f"{self.suite}:", f"{self.suite}."
        )
        lines = [_PREFIX.sub("", line, count=1) for line in (cursor.text, *cursor.consume_lines(_BLOCK_END))]
        if any(line.startswith(("Forked Java VM exited", "Timeout occurred")) for line in lines):
            self.state.mark_incomplete()
        if test == self.suite:  # The class failed as a whole, as in @BeforeClass.
            self.state.mark_interrupted()
        self.add_failure(
            build_test_method_failure(parse_java_error(lines[1:]), test or None, lines, cursor.line_number)
        )

    @on_line(r"\[junit\] Test \S+ FAILED", rf"{_TASK}Test (\S+) FAILED(.*)")
    def parse_class_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a failed class, which is all that the log names when there is no formatter."""
        if not any((failure.test or "").startswith(match[1]) for failure in self.failures):
            self.state.mark_incomplete()
            if match[1] == self.suite and not any(map(_CASE.match, cursor.peek_lines_before(limit=50))):
                self.add_failure(
                    Trace(message=match[2].strip(" ()")).build_failure(match[1], [cursor.text], cursor.line_number)
                )

    @on_line(r"\.xml:\d+: Test \S+ failed")
    def record_early_stop(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Mark the result incomplete: `haltonfailure` skips all later classes."""
        self.state.mark_incomplete()

    @on_line(r"BUILD (FAILED|SUCCESSFUL)\s*$", r"BUILD ")
    def end_build(self, _: re.Match[str], cursor: LineCursor) -> None:
        if self.is_running:
            self.end_run(sum(self.failure_counts.values()))
        self.failure_counts = {}
