"""Vitest."""

import re

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser, sum_summary_counts
from bot.parsing.runners.jest import classify_load_failure
from bot.parsing.traces.javascript import parse_javascript_error

_TEST_OR_FILE = r" ?FAIL ++[^>]*\.\w+ (?:> |\[ )"
_END = compile_regex(r"⎯| ?FAIL | ?Test Files |This error originated|(?:Error: )?Process completed")


class VitestParser(CountingParser):
    name = "vitest"
    encloses_nested_runs = True
    repeats_headings = True
    is_in_suites_section = False
    failed_suite_count = 0  # whose hooks failed; the count of tests leaves them out

    @on_line(r"RUN +v\d+\.\d+", r" ?RUN +v\d")
    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        seed = re.search(r'Running tests with seed "(\d+)', "\n".join(cursor.peek_lines_after(limit=3)))
        self.is_running, self.seed = True, seed[1] if seed else None

    @on_line(r"⎯ Failed (Suites|Tests) \d", r"⎯+ Failed (\w+)")
    def start_section(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.is_in_suites_section = match[1] == "Suites"

    @on_line(r"FAIL .*\.\w+ (>|\[) ", _TEST_OR_FILE)
    def parse_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Add a failure for each heading. Tests that failed with the same error are listed together above it."""
        headings = [cursor.text, *cursor.consume_lines(re.compile(f"(?!{_TEST_OR_FILE})"))]
        body = cursor.consume_lines(_END)
        trace = parse_javascript_error(["", *body], 1)
        for line in headings:
            name, file = _parse_heading(line)
            failure = trace.build_failure(name, [line, *body], cursor.line_number, file)
            self.failed_suite_count += bool(
                name and self.is_in_suites_section and all(name != previous.test for previous in self.failures)
            )
            self.add_failure(failure if name else classify_load_failure(failure))

    @on_line(r"⎯ (Unhandled (Rejection|Error)|Uncaught Exception|Startup Error) ⎯", r"⎯")
    def parse_error_outside_tests(self, _: re.Match[str], cursor: LineCursor) -> None:
        lines = [cursor.text, *cursor.consume_lines(_END, limit=200)]
        self.add_failure(parse_javascript_error(lines, 1).build_failure(None, lines, cursor.line_number))

    @on_line(r"\(retry x\d+\)", r"\s*✓ (.+?)(?: {1,2}\d+ms)? \(retry x\d")
    def record_passed_retry(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.add_retried_attempt(Failure(match[1], excerpt=cursor.text, line=cursor.line_number))

    @on_line(r" Tests  (\d+ \w+.*\(\d+\)|no tests)", r"\s*Tests  (?:(.*)\((\d{1,9})\)|no tests)")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        counts = match[1] or ""
        files = re.search(r"Test Files (.*)\((\d{1,9})\)", "".join(cursor.peek_lines_before(limit=1)))
        if self.failed_suite_count or any(
            _has_unrun_items(line[1], line[2]) for line in (match, files) if line and line[1]
        ):
            self.state.mark_incomplete()
        if files and len(set(map(_get_project_and_file, self.failures)) - {""}) < sum_summary_counts(
            "failed", files[1]
        ):
            self.state.mark_incomplete()
        self.end_run_with_test_count(sum_summary_counts("failed", counts) + self.failed_suite_count)
        self.is_in_suites_section, self.failed_suite_count = False, 0


def _get_project_and_file(failure: Failure) -> str:
    return (failure.test or failure.file or "").partition(" > ")[0]


def _has_unrun_items(counts: str, total: str) -> bool:
    return sum_summary_counts(r"\w", counts) < int(total)


def _parse_heading(heading: str) -> tuple[str | None, str]:
    """Return the test's name and file. A project's name precedes the file, between bars or, in colour, spaces."""
    location, _, titles = heading.strip().removeprefix("FAIL").partition(" > ")
    *project, file = location.partition(" [ ")[0].replace("|", " ").split()
    prefix = f"|{' '.join(project)}| " if project else ""
    return f"{prefix}{file} > {titles}" if titles else None, file
