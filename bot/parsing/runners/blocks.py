"""The base class for runners that print a heading and a block for each error, then a closing count.

Subclasses keep their patterns as strings, which `re` compiles on first use, so an unused parser costs no start-up time.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from bot.domain.failure import ErrorDetail, Failure, FailureKind, Frame
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import LineTrigger
from bot.parsing.runners.counting import CountingParser
from bot.parsing.state import ParseState
from bot.parsing.timeline import RunSummary
from bot.parsing.traces.trace import Trace, parse_line_number

# Precedes a pattern that starts with free text, which would otherwise match a container's or package's label too.
NO_LABEL = r"(?![\w.-]+ *\| (?!FAIL \|$)|[\w@/.-]+:[a-z][\w:-]*: |\[(?!info\]|error\])[a-z@]\S*\] )"

type LinePatterns = tuple[tuple[str, str], ...]  # the arguments of `on_line`, once for each form of the line


class BlockParser(CountingParser):
    """A subclass declares the lines that start, end and interrupt a run, and calls `add_error` for each block."""

    repeats_headings = True
    start_patterns: ClassVar[LinePatterns] = ()
    summary_patterns: ClassVar[LinePatterns] = ()
    interruption_patterns: ClassVar[LinePatterns] = ()  # lines that show that tests did not run

    # These are searched for in the result of `read_summary`. A count is the sum of the groups of all matches.
    failure_count_pattern: ClassVar[str] = r"(\d+) failed"
    test_count_pattern: ClassVar[str] = r"(\d+) (?:passed|failed)"
    interrupted_summary_pattern: ClassVar[str] = ""
    counts_errors: ClassVar[bool] = False  # The runner counts failed assertions, not failed tests.

    # Searched for in each error's test name and message: failed shared setup code, or an aborted suite.
    interrupting_error_pattern: ClassVar[str] = ""

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self.error_count = 0

    @classmethod
    def list_triggers(cls) -> list[LineTrigger]:
        return [
            *super().list_triggers(),
            *(LineTrigger(*patterns, cls.start_run) for patterns in cls.start_patterns),
            *(LineTrigger(*patterns, cls.parse_summary) for patterns in cls.summary_patterns),
            *(LineTrigger(*patterns, cls.record_interruption) for patterns in cls.interruption_patterns),
        ]

    def start_run(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.is_running = True

    def record_interruption(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()

    def add_error(
        self,
        test: str | None,
        trace: Trace,
        lines: Sequence[str],
        cursor: LineCursor,
        file: str | None = None,
        kind: FailureKind | None = None,
    ) -> None:
        """Record the error that the block `lines` reports. `test` is None for an error outside any test."""
        self.add_parsed_error(trace.build_failure(test, lines, cursor.line_number, file, kind))

    def add_parsed_error(self, error: Failure) -> None:
        """Record `error` as a new failure, or as a further error of a test that has already failed."""
        self.error_count += 1
        pattern = self.interrupting_error_pattern
        if pattern and re.search(pattern, f"{error.test}\n{error.message}", re.MULTILINE):
            self.state.mark_interrupted()
        for index, failure in enumerate(self.failures):
            if error.test and (failure.test, failure.file) == (error.test, error.file):
                self.state.reserve_failure_slot()
                self.failures[index] = _append_error(failure, error)
                return
        self.add_failure(error)

    def read_summary(self, cursor: LineCursor) -> str | None:
        """Return the text with the run's counts, or None if the line at `cursor` does not end a run."""
        return cursor.text

    def matches_summary(self, summary: str) -> bool:
        """Return whether the parsed errors are all that `summary` counts."""
        parsed_count = self.error_count if self.counts_errors else len(self.failures)
        return parsed_count == sum_counts(self.failure_count_pattern, summary)

    def parse_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        if (summary := self.read_summary(cursor)) is None:
            return
        test_count = sum_counts(self.test_count_pattern, summary) if self.test_count_pattern else None
        self.timeline.add_event(RunSummary(cursor.line_number, cursor.label, self.name, test_count))
        if self.interrupted_summary_pattern and re.search(self.interrupted_summary_pattern, summary, re.MULTILINE):
            self.state.mark_interrupted()
        if self.matches_summary(summary):
            self.end_run_with_test_count(sum(bool(failure.test) for failure in self.failures))
        else:
            self.end_run_with_test_count(None)

    def end_run(self, reported_count: int | None) -> None:
        self.error_count = 0
        super().end_run(reported_count)


def _append_error(failure: Failure, error: Failure) -> Failure:
    """Return `failure` with `error`, a later error of the same test, among its other errors unless it is a repeat."""
    main_error, new_error = (ErrorDetail(f.error_type, f.message, f.statement, f.frames) for f in (failure, error))
    errors = dict.fromkeys([main_error, *(failure.other_errors or ()), new_error, *(error.other_errors or ())])
    return replace(
        failure,
        kind=failure.kind if error.kind is FailureKind.TEST else error.kind,
        other_errors=tuple(errors)[1:],
        excerpt=failure.excerpt if new_error == main_error else f"{failure.excerpt}\n{error.excerpt}",
    )


def build_frame(path: str, line_number: str | None, function: str = "") -> Frame:
    return Frame(path, function, parse_line_number(line_number))


def sum_counts(pattern: str, text: str) -> int:
    """Return the sum of the numbers that the groups of `pattern` match anywhere in `text`."""
    matches = re.finditer(pattern, re.sub(r"(?<=\d{9})\d+", "", text), re.MULTILINE)  # Long numbers are truncated.
    return sum(int(count) for match in matches for count in match.groups() if count)


def consume_block(cursor: LineCursor, end_pattern: str, limit: int = 500) -> list[str]:
    """Consume and return the lines after `cursor`, up to the first that matches `end_pattern`."""
    return cursor.consume_lines(re.compile(rf"{end_pattern}|(?:Error: )?Process completed with exit"), limit)


def split_blocks(lines: Iterable[str], heading_pattern: str) -> list[list[str]]:
    """Split `lines` before each line that matches `heading_pattern`. Lines before the first heading are dropped."""
    blocks: list[list[str]] = []
    for line in lines:
        if re.match(heading_pattern, line):
            blocks.append([])
        if blocks:
            blocks[-1].append(line)
    return blocks


def split_at(lines: Sequence[str], pattern: str) -> tuple[list[str], list[str]]:
    """Return the lines before the first that matches `pattern`, and the rest."""
    index = next((index for index, line in enumerate(lines) if re.match(pattern, line)), len(lines))
    return list(lines[:index]), list(lines[index:])


def join_message(lines: Iterable[str]) -> str:
    """Return the non-blank `lines` as one message, without the indentation that pasted output may have lost."""
    return "\n".join(filter(None, map(str.strip, lines)))
