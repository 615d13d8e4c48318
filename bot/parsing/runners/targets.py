"""A test program that CTest or Bazel ran, whose output may be any runner's."""

from dataclasses import dataclass, replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.logs import parse_log
from bot.parsing.runners.gtest import find_unfinished_gtest
from bot.parsing.traces.error_summary import extract_error_summary
from bot.parsing.traces.parser import parse_trace

MAX_TARGET_OUTPUT_LINES = 20_000


@dataclass(frozen=True, slots=True)
class TargetRun:
    test_failures: tuple[Failure, ...]  # the failures that the program's own runner named
    is_complete: bool
    target_failure: Failure  # of the program, or of the test case that was running when it terminated
    has_unfinished_test: bool

    @classmethod
    def parse_output(cls, target: str, lines: list[str], line_number: int) -> TargetRun:
        """Parse the output of `target` as a log. It contains no marker of another target, so the recursion ends."""
        result = parse_log(["\n".join(lines).encode()])
        tests = tuple(replace(f, line=line_number) for f in result.failures if f.test and not f.passed_on_retry)
        case, start = find_unfinished_gtest(lines) or (None, 0)
        last_lines = lines[start:][-200:]
        trace = parse_trace(last_lines)
        target_failure = (trace if trace.depth else extract_error_summary(last_lines)).build_failure(
            case or target, last_lines, line_number
        )
        return cls(tests, result.complete, replace(target_failure, runner="gtest" if case else ""), bool(case))

    def list_failures(self, kind: FailureKind, error_type: str, status_line: str) -> list[Failure]:
        """Return the target's failures. `error_type` names a crash or timeout that `status_line` reported."""
        has_terminated = self.has_unfinished_test or kind is not FailureKind.TEST
        is_explained = any(
            f.kind is not FailureKind.TEST or f.test == self.target_failure.test for f in self.test_failures
        )
        if self.test_failures and (is_explained or not has_terminated):
            return list(self.test_failures)
        target_failure = replace(
            self.target_failure, excerpt=f"{self.target_failure.excerpt}\n{status_line}".lstrip("\n")
        )
        if has_terminated:
            target_failure = replace(
                target_failure,
                kind=FailureKind.CRASH if kind is FailureKind.TEST else kind,
                error_type=target_failure.error_type or error_type,
            )
        return [*self.test_failures, target_failure]

    @property
    def may_omit_failures(self) -> bool:
        return bool(self.test_failures) and not self.is_complete
