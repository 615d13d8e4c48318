"""PHPUnit, with its default and TestDox output."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser
from bot.parsing.traces.php import parse_php_error

_END = compile_regex(
    r"\d+\) \S|--$|(?:FAILURES|ERRORS|WARNINGS)!|OK, but|There w\w+ \d+ |(?:Error: )?Process completed"
)
_ARGUMENTS = compile_regex(r'( with data set (?:#\d+|".*?"(?= \(|$))).*| with data \(.*')
_BOX_END = compile_regex(r"(?! +[│┐├┴╵])")
_RUN_HEADER = compile_regex(r"Runtime: |Configuration|Random [Ss]eed: |[.FESIRWDN]+(?: +\d+ / \d+.*)?$")
_UNCOUNTED_PROGRESS = compile_regex(r"[.FESIRWDN]*[FE][.FESIRWDN]*$")
_PARTIAL_PROGRESS = compile_regex(r"[.FESIRWDN]+ +\d+ / \d+ \( *\d\d?%\)$")
_MIN_VERSION_WITH_FINAL_COUNT = 6


class PhpUnitParser(CountingParser):
    name = "phpunit"
    encloses_nested_runs = True
    fail_fast_pattern = r"phpunit (.* )?--stop-on-(failure|error|defect)"
    version = 0
    section: str | None = None  # Skipped and risky tests are listed just as failures are.

    @on_line(r"PHPUnit \d\S* (by Sebastian|#)", r"PHPUnit (\d{1,3})")
    def start_run(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        following_lines = cursor.peek_lines_after(limit=6)
        seed = re.search(r"Random [Ss]eed: +(\d+)", "\n".join(following_lines))
        self.is_running = any(map(_RUN_HEADER.match, following_lines[:3]))  # `--version` prints the same line.
        self.version, self.seed, self.section = int(match[1]), seed[1] if seed else None, None

    @on_line(r"Time: .*, Memory: ", r"Time: ")
    def check_last_progress_row(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Detect an early stop: the last progress row of a full run ends with a count."""
        if self.version >= _MIN_VERSION_WITH_FINAL_COUNT and any(
            map(_UNCOUNTED_PROGRESS.match, cursor.peek_lines_before(limit=2))
        ):
            self.state.mark_incomplete()
        elif _PARTIAL_PROGRESS.match("".join(cursor.peek_lines_before(limit=1))):
            self.state.mark_interrupted()

    @on_line(r"There (was|were) \d+ [\w ]+:\s*$", r"There \w+ \d+ (?:PHPUnit )?([\w ]+?)s?:$")
    @on_line(r"\d tests? triggered \d+ ", r"\d+ tests? (triggered)")
    def start_section(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.section = match[1]
        if self.section in ("failure", "error"):  # TestDox has shown these under other names.
            self.failures = [failure for failure in self.failures if not failure.excerpt.startswith(" ✘")]

    @on_line(r"\d\) ([\w\\]+::\w|\w+\\\w|\S+\.phpt|\w+Test\s*$)", r"\d+\) (\S.*)")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        is_pasted = self.section is None and ("::test" in match[1] or "Test::" in match[1])
        if is_pasted or self.section in ("failure", "error"):
            self._add_test_failure(_ARGUMENTS.sub(r"\1", match[1]), [cursor.text, *cursor.consume_lines(_END)], cursor)

    @on_line(r" ✘ ", r" ✘ (.+?)(?: {1,2}\[?[\d.]+ ms\]?)?$")
    def parse_testdox_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if error_lines := cursor.consume_lines(_BOX_END):
            suite = next((line for line in reversed(cursor.peek_lines_before(limit=500)) if line[:1].strip()), "")
            if all(failure.test != f"{suite} > {match[1]}" for failure in self.failures):  # A summary repeats them.
                self._add_test_failure(
                    f"{suite} > {match[1]}", [cursor.text, *(line.lstrip()[2:] for line in error_lines)], cursor
                )

    def _add_test_failure(self, test: str, lines: list[str], cursor: LineCursor) -> None:
        if "::" not in test and re.fullmatch(r"[\w\\]+", test):  # A class's own hook failed.
            self.state.mark_interrupted()
        trace = parse_php_error(lines[1:])
        file = next((frame.path for frame in trace.frames if frame.path.lower().endswith("test.php")), None)
        self.add_failure(trace.build_failure(test, lines, cursor.line_number, file))

    @on_line(r"Tests: \d+, Assertions: \d|OK \(\d+ tests?, \d+ assert|No tests executed!", r"Tests: \d|OK \(|No tests")
    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.section = None
        self.end_run_with_test_count(sum(map(int, re.findall(r", (?:Errors|Failures): (\d{1,9})", cursor.text))))
