"""The Common Test Report Format."""

from dataclasses import replace

from bot.domain.failure import MAX_FAILURES, Failure, ParseResult
from bot.parsing.reports.json_document import JsonModel, build_failure


class _Attempt(JsonModel):
    status: str
    message: str | None = None
    trace: str | None = None

    def get_error_text(self) -> str:
        """Return the message and the stack. Some reporters repeat the message in `trace`."""
        message, trace = (self.message or "").strip(), self.trace or ""
        return trace if message in trace else f"{message}\n{trace}"


class _Test(_Attempt):
    name: str
    file_path: str | None = None
    flaky: bool | None = None
    retries: int | None = None
    retry_attempts: list[_Attempt] | None = None

    def has_passed_on_retry(self) -> bool:
        return self.status == "passed" and bool(self.flaky or self.retries)

    def build_failure(self) -> Failure:
        failed_attempts = [attempt for attempt in (self, *(self.retry_attempts or ())) if attempt.status == "failed"]
        failure = build_failure(self.name, next(iter(failed_attempts), self).get_error_text(), self.file_path)
        return replace(failure, passed_on_retry=self.has_passed_on_retry())


class _Summary(JsonModel):
    tests: int
    failed: int


class _Results(JsonModel):
    summary: _Summary
    tests: list[_Test]


class CtrfReport(JsonModel):
    results: _Results

    def build_result(self) -> ParseResult:
        """Return the failures, as incomplete if the counts disagree or no test ran after the last failure."""
        tests, summary = self.results.tests, self.results.summary
        statuses = [test.status for test in tests]
        failed_tests = [test for test in tests if test.status == "failed" or test.has_passed_on_retry()]
        last_result = next((status for status in reversed(statuses) if status in ("passed", "failed")), None)
        is_complete = (
            summary.failed == statuses.count("failed")
            and summary.tests <= len(tests)
            and set(statuses) <= {"passed", "failed", "skipped", "pending"}
            and not (last_result == "failed" and statuses[-1] != "failed")
        )
        return ParseResult(tuple(test.build_failure() for test in failed_tests[: MAX_FAILURES + 1]), is_complete)
