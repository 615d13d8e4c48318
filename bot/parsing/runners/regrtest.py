"""CPython's regrtest. A test file is reported as its failed tests, where the output names them."""

import re
from dataclasses import replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser
from bot.parsing.runners.targets import MAX_TARGET_OUTPUT_LINES, TargetRun
from bot.parsing.state import ParseState

_TIME = r"(?:\d+:\d\d:\d\d )?(?:load avg: [\d.]+ )?"
_PROGRESS = rf"{_TIME}(?:\[ *\d+/\d+(?:/\d+)?\] |(?<=\d )Re-running )((?:test\.)?test_[\w.]+)(.*)"
_OUTPUT_END = rf"\d+:\d\d:\d\d |{_PROGRESS}|== Tests result|\d+ tests? failed again"
_FAILED = r" (?:failed|crashed|timed out|worker non-zero|worker bug|env changed)"


class RegrtestParser(BlockParser):
    name = "regrtest"
    fail_fast_pattern = r"-m test (.* )?(-G|--failfast)\b"
    summary_patterns = ((r"Total duration: \d", r"Total duration: "),)
    test_count_pattern = r"(\d+) tests? (?:OK|failed)"
    interrupted_summary_pattern = r"^\d+ tests? omitted|INTERRUPTED|WORKER BUG|interrupted by signal"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._failures_by_file: dict[str, list[Failure]] = {}  # of each file's last failed attempt
        self._summary_line_number = 0
        self._rerun_files: set[str] = set()
        self._partial_files: set[str] = set()  # whose last attempt may have had more failures than it shows

    @on_line(r"\d\] (test\.)?test_|Re-running (test\.)?test_", _PROGRESS)
    def parse_file_output(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Parse a file's output. Its result is in the progress line of a parallel run, otherwise in the output."""
        file, result = match[1], match[2].partition(" -- ")[0]
        if file in self._failures_by_file:
            self._rerun_files.add(file)
            self._partial_files.discard(file)
        if result.startswith((" passed", " skipped")):
            return
        lines = cursor.peek_lines_after(re.compile(_OUTPUT_END), limit=MAX_TARGET_OUTPUT_LINES)
        if not re.match(_FAILED, result) and not any(line.startswith(f"test {file} ") for line in lines):
            return
        cursor.consume_lines(limit=len(lines))
        self.state.reserve_failure_slot()
        self._failures_by_file[file] = self._parse_failures(file, result, lines, cursor)

    def read_summary(self, cursor: LineCursor) -> str | None:
        self._summary_line_number = cursor.line_number
        lines = cursor.peek_lines_before(limit=1000)
        starts = [index for index, line in enumerate(lines) if line.startswith("== Tests result: ")]
        return "\n".join(lines[starts[-1] :]) if starts else None

    def matches_summary(self, summary: str) -> bool:
        """Record the files that `summary` lists as failed, and those that passed when they were re-run."""
        headings = "failed" if "SUCCESS" in summary.partition("\n")[0] else "failed|altered the execution.*"
        lists = re.findall(rf"(?m)^\d+ tests? (?:{headings}):\n((?: +.*\n?)+)", summary)
        failed_files = set(re.findall(r"(?<!\S)(?:test\.)?test_[\w.]+", " ".join(lists)))
        for file in self._rerun_files - failed_files:
            for failure in self._failures_by_file.pop(file, []):
                self.add_retried_attempt(failure)
        has_all_files = failed_files == self._failures_by_file.keys() and not self._partial_files
        for file in sorted(failed_files - self._failures_by_file.keys()):  # The file's output is not in the log.
            self.add_failure(Failure(file, excerpt=summary, line=self._summary_line_number))
        self._add_pending_failures()
        return has_all_files

    def finish_run(self) -> None:
        self._add_pending_failures()
        super().finish_run()

    def _add_pending_failures(self) -> None:
        failures_by_file, self._failures_by_file = self._failures_by_file, {}
        self._rerun_files, self._partial_files = set(), set()
        for failures in failures_by_file.values():
            for failure in failures:
                self.add_parsed_error(replace(failure, runner=self.name))

    def _parse_failures(self, file: str, result: str, lines: list[str], cursor: LineCursor) -> list[Failure]:
        output = [re.sub(r"^test \S+ (?:failed|crashed) -- ", "", line) for line in lines]
        output = [line for line in output if not re.match(rf"(?:test )?{re.escape(file)} failed", line)]
        run = TargetRun.parse_output(file, output, cursor.line_number)
        functions = [frame.function for frame in run.target_failure.frames if frame.function.startswith("test")]
        if functions:  # Without `-v`, a file with one failure prints only its traceback.
            run = replace(run, target_failure=replace(run.target_failure, test=functions[0]))
        if run.may_omit_failures or not (run.test_failures or functions):
            self._partial_files.add(file)
        kind = FailureKind.TEST
        if re.match(r" (?:crashed|worker|timed out)", result):
            kind = (
                FailureKind.TIMEOUT
                if re.search(r"timed out|Timeout \(", result + "".join(lines))
                else FailureKind.CRASH
            )
        return run.list_failures(kind, "", cursor.text)
