"""The base class for runners whose summary counts tests rather than errors."""

import re
from dataclasses import replace
from typing import ClassVar

from bot.domain.failure import Failure
from bot.parsing.log_parser import LogParser
from bot.parsing.state import ParseState


class CountingParser(LogParser):
    """For runners that count tests, but print an error for each hook, expectation or attempt that failed."""

    repeats_headings: ClassVar[bool] = False  # once for each of a test's errors

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._retried_attempts: list[Failure] = []

    def add_retried_attempt(self, attempt: Failure) -> None:
        """Record a failed `attempt`, which passed on retry if the run's count matches and omits its test."""
        self.state.reserve_failure_slot()
        self._retried_attempts.append(attempt)

    def end_run_with_test_count(self, reported_count: int | None) -> None:
        """End the run, comparing `reported_count` with the number of distinct failed tests."""
        count_matches = reported_count == len(
            {(f.test, f.file if self.repeats_headings else f.line) for f in self.failures if f.test}
        )
        persistent_count = len(self.failures)
        if count_matches:
            self.failures += self._list_recovered_attempts()
        self._retried_attempts = []
        self.end_run(persistent_count if count_matches else None)

    def finish_run(self) -> None:
        if self.failures or self.is_running:
            self.end_run_with_test_count(None)

    def _list_recovered_attempts(self) -> list[Failure]:
        """Return the attempts of tests that did not fail in the end. An attempt's name may lack the suite."""
        failed_names = tuple(map(_normalize_test_name, self.failures))
        attempts = [(attempt, _normalize_test_name(attempt)) for attempt in self._retried_attempts]
        return [
            replace(a, passed_on_retry=True)
            for a, title in attempts
            if not any(n.endswith(title) for n in failed_names)
        ]


def sum_summary_counts(outcome_pattern: str, summary: str) -> int:
    """Return the sum of the numbers in `summary` that precede a match of `outcome_pattern`."""
    return sum(map(int, re.findall(rf"\b(\d{{1,9}}) (?:{outcome_pattern})", summary)))


def _normalize_test_name(failure: Failure) -> str:
    return " ".join(["", *re.findall(r"\w+", failure.test or "")])
