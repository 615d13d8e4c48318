"""The base class and the decorator for the parsers in `runners` and `errors`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.setup_failures import has_setup_failure
from bot.parsing.state import ParseState

type LineHandler = Callable[[Any, re.Match[str], LineCursor], None]


@dataclass(frozen=True)
class LineTrigger:
    prefilter_pattern: str
    line_pattern: str
    handler: LineHandler

    @cached_property
    def line_regex(self) -> re.Pattern[str]:
        return re.compile(self.line_pattern)


def on_line[H: LineHandler](prefilter_pattern: str, line_pattern: str = "") -> Callable[[H], H]:
    """Call the decorated method for each line that matches both patterns. A method may have several triggers.

    `prefilter_pattern` is RE2, searched for in raw bytes without ANSI escapes: use no `^`, `\\s*$` for the end of the
    line, and non-ASCII characters only outside brackets. It should be rare, because other lines cost almost nothing.
    `line_pattern` is Python's `re`, matched at the start of the cleaned line. A container's or package's label, such as
    `web-1 | `, is removed when `line_pattern` matches only without it.
    """

    def add_trigger(handler: H) -> H:
        vars(handler).setdefault("triggers", []).append(LineTrigger(prefilter_pattern, line_pattern, handler))
        return handler

    return add_trigger


class LogParser:
    """Parses one program's output in one log. It is instantiated at its first trigger, once for each label."""

    name: ClassVar[str] = ""
    # A prefilter pattern for the runner's fail-fast option, if only the echoed command shows an early stop.
    fail_fast_pattern: ClassVar[str] = ""

    # Whether other runners' failures between the start and the summary of a run are output of this runner's tests.
    encloses_nested_runs: ClassVar[bool] = False

    def __init__(self, state: ParseState) -> None:
        self.state = state
        self.timeline = state.timeline
        self.label = ""  # the line prefix of its container or package
        self.failures: list[Failure] = []  # of the current run; mutable until it ends
        self.is_running = False  # If set when the log ends, the result is incomplete.
        self.start_line_number: int | None = None  # of the current run
        self.seed: str | None = None  # from the run's header, for failures that show none of their own

    @classmethod
    def list_triggers(cls) -> list[LineTrigger]:
        """Return the triggers of the class's `on_line` methods and of its `fail_fast_pattern`."""
        triggers = [trigger for member in vars(cls).values() for trigger in getattr(member, "triggers", ())]
        return (
            [*triggers, LineTrigger(cls.fail_fast_pattern, "", cls._record_fail_fast)]
            if cls.fail_fast_pattern
            else triggers
        )

    def _record_fail_fast(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_fail_fast()

    def add_failure(self, failure: Failure) -> None:
        """Add `failure` to the current run. Raises ParseLimitError beyond MAX_FAILURES."""
        self.state.reserve_failure_slot()
        self.failures.append(failure)

    def mark_passed_on_retry(self, test: str) -> None:
        """Mark the failures of `test` in the current run as passed on retry."""
        self.failures = [replace(f, passed_on_retry=True) if f.test == test else f for f in self.failures]

    def end_run(self, reported_count: int | None) -> None:
        """End the current run. `reported_count` is the runner's count of persistent failures, or None if absent."""
        failures = [replace(f, runner=f.runner or self.name, seed=f.seed or self.seed) for f in self.failures]
        count_matches = reported_count == sum(not failure.passed_on_retry for failure in failures)
        if self.encloses_nested_runs and self.start_line_number and count_matches:
            self.state.add_enclosing_run(self.start_line_number, self.name, self.label, has_failed=bool(reported_count))
        self.failures, self.is_running, self.seed, self.start_line_number = [], False, None, None
        self.timeline.failure_labels.update((failure.line, self.label) for failure in failures)
        if has_setup_failure(failures) or any(failure.kind is FailureKind.BUILD for failure in failures):
            self.state.mark_interrupted()  # The tests behind a failed hook or in an unloadable file did not run.
        if reported_count is None and not failures:
            self.state.mark_interrupted()
        else:
            self.state.add_test_run(failures, count_matches)

    def finish_run(self) -> None:
        """End an unfinished run, at the end of the log or the start of another. Override it if there is no summary."""
        if self.failures or self.is_running:
            self.end_run(None)
