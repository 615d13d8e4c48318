"""gotestsum's closing summary, which lists every failed attempt with its output."""

from collections import defaultdict
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.runners.go_packages import GINKGO_FAILURE_PATTERN, GoPackage, GoTestOutput
from bot.parsing.state import ParseState

_ENTRY_END = compile_regex(r"=== (?:FAIL: |Errors$|Skipped$)|DONE \d")
_FAILURES = compile_regex(r"(\d{1,9}) failures?")


class GotestsumSummary:
    def __init__(self) -> None:
        self._attempts: defaultdict[tuple[int, str], list[GoTestOutput]] = defaultdict(list)  # by re-run and package

    def parse_entry(self, package: str, test: str | None, rerun: int, cursor: LineCursor) -> None:
        lines = cursor.peek_lines_after(_ENTRY_END, limit=20_000)
        if not test and any(line.endswith(("[build failed]", "[setup failed]")) for line in lines):
            return
        has_end_marker = len(cursor.peek_lines_after(limit=len(lines) + 1)) > len(lines)
        if has_end_marker and not any(map(GINKGO_FAILURE_PATTERN.match, lines)):
            cursor.consume_lines(limit=len(lines))
        self._attempts[rerun, package].append(GoTestOutput(test, [cursor.text, *lines], cursor.line_number))

    def record_totals(self, state: ParseState, run_count: int, totals: str, cursor: LineCursor) -> None:
        """Add the listed failures to `state` as one run.

        gotestsum also prints `totals` after each run that it will repeat, with no entries before them.
        """
        reported_count, listed_count = sum(map(int, _FAILURES.findall(totals))), sum(map(len, self._attempts.values()))
        if "error" in totals:
            state.mark_interrupted()
        if listed_count or not (reported_count or "error" in totals):
            is_aborted = (
                listed_count != reported_count
                or "error" in totals
                or any("rerun aborted" in line for line in cursor.peek_lines_after(limit=3))
            )
            state.add_test_run(self._list_failures(0 if is_aborted else run_count - 1), count_matches=not is_aborted)

    def collect_unfinished_failures(self, state: ParseState) -> list[Failure]:
        if self._attempts:
            state.mark_incomplete()
        return self._list_failures(0)

    def _list_failures(self, last_rerun: int) -> list[Failure]:
        """Return all attempts. Each re-run repeats the previous failures, so a test absent from `last_rerun` passed."""
        attempts = [
            (rerun, f)
            for (rerun, name), outputs in self._attempts.items()
            for f in GoPackage(name, outputs).parse_failures()
        ]
        persistent_tests = {
            GoPackage(name).qualify_test_name(output.test or "")
            for (rerun, name), outputs in self._attempts.items()
            for output in outputs
            if rerun >= last_rerun
        }
        if any(failure.kind is not FailureKind.TEST for _, failure in attempts):
            persistent_tests |= {failure.test or "" for _, failure in attempts}
        return [replace(f, runner="go", passed_on_retry=(f.test or "") not in persistent_tests) for _, f in attempts]
