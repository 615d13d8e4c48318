"""The report of `jest --json`, which Vitest's json reporter also writes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from bot.domain.failure import MAX_FAILURES, Failure, ParseResult
from bot.parsing.reports.json_document import JsonModel, build_failure
from bot.parsing.runners.jest import classify_load_failure

_LOAD_ERROR_HEADING = "Test suite failed to run"


class _Test(JsonModel):
    title: str
    status: str
    ancestor_titles: tuple[str, ...] = ()
    failure_messages: list[str] | None = None
    invocations: int | None = None
    retry_reasons: tuple[object, ...] | None = None

    def list_failures(self, file: str) -> list[Failure]:
        """Return a failure for each error, as in the log. Vitest keeps failed attempts in `failure_messages`."""
        errors = self.failure_messages or [reason for reason in self.retry_reasons or () if isinstance(reason, str)]
        has_passed_on_retry = self.status == "passed" and bool(errors or (self.invocations or 0) > 1)
        if self.status != "failed" and not has_passed_on_retry:
            return []
        name = " › ".join(filter(None, (*self.ancestor_titles, self.title)))
        failures = (build_failure(name, error, file) for error in errors[: MAX_FAILURES + 1] or [""])
        return [replace(failure, passed_on_retry=has_passed_on_retry) for failure in failures]


class _TestFile(JsonModel):
    name: str
    status: str = ""
    message: str = ""
    assertion_results: list[_Test]


class JestReport(JsonModel):
    success: bool
    num_failed_tests: int
    num_total_test_suites: int
    was_interrupted: bool | None = None  # Vitest omits it.
    test_results: list[_TestFile]

    def build_result(self) -> ParseResult:
        failures = tuple(islice(self._list_failures(), MAX_FAILURES + 1))
        statuses = [test.status for file in self.test_results for test in file.assertion_results]
        if self.was_interrupted is None:  # Vitest counts each `describe` as a suite, and marks unrun tests.
            has_all_run = "pending" not in statuses
        else:
            has_all_run = not self.was_interrupted and len(self.test_results) >= self.num_total_test_suites
        is_complete = (
            has_all_run
            and all(failure.test for failure in failures)
            and statuses.count("failed") == self.num_failed_tests
            and (self.success or "failed" in statuses)
        )
        return ParseResult(failures, is_complete)

    def _list_failures(self) -> Iterator[Failure]:
        for file in self.test_results:
            for test in file.assertion_results:
                yield from test.list_failures(file.name)
            has_failed_test = any(test.status == "failed" for test in file.assertion_results)
            # Jest's `message` repeats the errors of the file's tests. Vitest's has only the file's own error.
            has_own_error = _LOAD_ERROR_HEADING in file.message or (self.was_interrupted is None and file.message)
            if has_own_error or (file.status == "failed" and not has_failed_test):
                error = file.message.rpartition(_LOAD_ERROR_HEADING)[2]
                yield classify_load_failure(build_failure(None, error, file.name))
