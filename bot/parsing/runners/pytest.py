"""pytest, with xdist, rerunfailures, instafail, sugar and pretty."""

import re
from dataclasses import replace

from bot.domain.failure import MAX_FAILURES, Failure, FailureKind, Frame
from bot.parsing.cursor import LineCursor
from bot.parsing.errors.python_crashes import CRASH_MESSAGE, FATAL_ERROR_TRIGGER, parse_fatal_error
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.counting import sum_summary_counts
from bot.parsing.runners.pytest_names import assign_node_ids, extract_node_id_path
from bot.parsing.seeds import find_seed
from bot.parsing.state import ParseLimitError, ParseState
from bot.parsing.traces.python import mark_import_error, parse_python_exception, parse_python_trace
from bot.parsing.traces.trace import Trace

_NODE = r"(?P<test>[^\s:]+\.\w+(?:::[^\s\[]+(?:\[.*?\])?)?)"
_WORKER = r"(?:\[gw\d+\] (?:\[.*?\] )?)?"
_TITLE = r"[_―]+ (?!_ )(.+) [_―]+$"
_NEXT_SECTION = compile_regex(rf"{_TITLE}|=+ .+ =+$|!!!+ |\d+ (?:failed|error).* in |Results \(\d")
_TRACEBACK_END = compile_regex(rf"{_NEXT_SECTION.pattern}|-+ (?:Captured|generated|coverage).* -+$")
_PROGRESS_RESUMES = compile_regex(rf"{_TRACEBACK_END.pattern}| ?\S+\.py(?:::| [.FEsxX⨯✓])|\[gw\d+\] \[|.*\[ *\d+%\]$")
_TITLE_AFFIX = compile_regex(r"^ERROR (?:at \w+ of|collecting) |^\[doctest\] |(?<=\w) [(\[].*[)\]]$")
_SUMMARY_END = compile_regex(
    rf"{_NEXT_SECTION.pattern}|(?:[A-Z]{{4,}}|\[gw\d+\])[ (\[]|\S+::|Process completed|Error: Process"
)
_RERUN_END = compile_regex(r"(?:RERUN|PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS) \S|=+ .+ =+$|\d+ \w+.* in \d")
_SINGLE_LINE_ERROR = compile_regex(r"(?:[A-Z]:)?[^\s:]+\.py:\d+: (.+)")
_CRASHED = compile_regex(r"[Ww]orker '?\w+'? crashed while running '(.+)'")
_CRASH_SUMMARY = compile_regex(r"[Ww]orker '?gw\d+'? cr")  # The summary may truncate it.
_CAPTURED_OUTPUT_END = compile_regex(rf"{_TRACEBACK_END.pattern}|(?:Error: )?Process completed|Fatal Python error")
_STEP_END = compile_regex(r"(?:Error: )?Process completed|\S+: (?:commands\[|exit )|nox > |\+ |\$ ")
_SESSION_START = compile_regex(r".*= test session starts =+$")
_MAX_FATAL_ERRORS = 50
_MAX_NESTED_LINES = 5000
_TOTALS = r"(?:=+ )?((?:\d+ [a-z -]+, )*\d+ [a-z -]+|no tests ran) in [\d.]+ ?s[^=]*=*$"
_SESSION_END = compile_regex(rf"(?=.*(?:passed|failed|error|no tests ran)){_TOTALS}")
_QUIET_TOTALS = rf"(?!.*=$){_TOTALS}"
_UNINDENTED = compile_regex("(?!  )")
_COUNT = compile_regex(r"(\d{1,9}) (?:failed|error|subtests? failed)")


class PytestParser(LogParser):
    name = "pytest"
    encloses_nested_runs = True

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self.root_directory = self.section = ""
        self.failures_by_test: dict[str, Failure] = {}  # from progress and summary lines
        self.reruns_by_test: dict[str, Failure] = {}
        self.single_line_errors: list[str] = []  # from --tb=line
        self.selected_count = 0  # of the tests that were collected; reset when the progress reaches 100%
        self.fatal_errors: list[Failure] = []  # faulthandler's dumps
        self.errored_tests: set[str] = set()  # node ids with the outcome ERROR
        self.setup_errors: list[tuple[str, tuple[Frame, ...]]] = []  # the type and frames of each

    @on_line(r"== [A-Za-z ]+ ==", r"=+ ([A-Za-z ]+) =+$")
    @on_line(r"== test session starts ==", r"(?:\S+\.py\S* )?[.FEsx]*+(?<=.)=+ (test session starts) =+$")  # under `-s`
    def start_section(self, match: re.Match[str], cursor: LineCursor) -> None:
        is_new_run = match[1] == "test session starts" or self.section == match[1] == "FAILURES"
        if is_new_run and (self.is_running or self.section) and _skip_nested_run(cursor):
            return
        if match[1] == "test session starts":
            self.finish_run()
            self.is_running = True
        elif match[1] == "FAILURES":
            self.single_line_errors = [
                error[1] for line in cursor.peek_lines_after(_NEXT_SECTION) if (error := _SINGLE_LINE_ERROR.match(line))
            ]
        self.section = match[1]

    @on_line(r"- Captured (stdout|stderr|log) \w+ -", r"-+ Captured ")
    def skip_captured_output(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Skip a test's output, which may contain another runner's failures."""
        lines = cursor.peek_lines_after(_CAPTURED_OUTPUT_END, limit=_MAX_NESTED_LINES)
        if self.section and len(cursor.peek_lines_after(limit=len(lines) + 1)) > len(lines) < _MAX_NESTED_LINES:
            cursor.consume_lines(limit=len(lines))

    @on_line(r"rootdir: ", r"rootdir: ([^,]+)")
    def record_root_directory(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.root_directory = match[1]

    @on_line(r"collected \d+ items?", r"(?:collecting .*)?collected (\d{1,9}) items?")
    @on_line(r"\d workers? \[\d+ items?\]", r"\d+ workers? \[(\d{1,9}) item")
    @on_line(r"gw0 \[\d+\]", r"gw0 \[(\d{1,9})\]")
    def record_selected_count(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.selected_count = int(match[1]) - sum_summary_counts("deselected", cursor.text)

    @on_line(r"\[100%\]")
    def record_finished_progress(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Discard the collected count: sharding plugins remove tests without reporting them as deselected."""
        self.selected_count = 0

    @on_line(r"Using --random[a-z-]*-seed=")
    def record_seed(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.seed = find_seed(cursor.text)

    @on_line(r"_ .*[^_ ].* _+\s*$|― .* ―", _TITLE)
    def parse_traceback(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a failure. Outside the failure sections, it is a paste or a plugin printed it immediately."""
        is_in_failure_section = self.section in ("FAILURES", "ERRORS")
        end = _TRACEBACK_END if is_in_failure_section else _PROGRESS_RESUMES
        if not is_in_failure_section and (
            self.section not in ("", "test session starts") or not parse_python_trace(cursor.peek_lines_after(end))
        ):
            return
        lines = [cursor.text, *cursor.consume_lines(end, limit=10_000)]
        trace = parse_python_trace(lines) or parse_python_exception(
            "\n".join(line for line in lines[1:] if not line.startswith("[gw"))
        )
        worker_crash = _CRASHED.match(trace.message)
        failure = trace.build_failure(
            worker_crash[1] if worker_crash else _TITLE_AFFIX.sub("", match[1]), lines, cursor.line_number
        )
        if match[1].startswith("ERROR at setup of "):
            self.setup_errors.append((failure.error_type, failure.frames))
        if match[1].startswith("ERROR collecting "):
            self.state.mark_interrupted()
            failure = mark_import_error(failure)
        seed = failure.seed or find_seed("\n".join(cursor.peek_lines_after(_NEXT_SECTION, limit=200)))
        self.add_failure(replace(failure, seed=seed))

    @on_line(
        r"(FAILED|ERROR|FAIL|RERUN) \S+\.\w",
        rf"{_WORKER}(?P<outcome>FAILED|ERROR|FAIL|RERUN) {_NODE}(?: - (?P<error>.*))?$",
    )
    @on_line(
        r"[\w\]] (FAILED|ERROR|RERUN)(\s*$| +\[ *\d+[%/])",
        rf"{_NODE}(?: <- \S+)? (?P<outcome>FAILED|ERROR|RERUN)(?P<error>)(?: +\[.*\])?$",
    )
    def parse_outcome(self, match: re.Match[str], cursor: LineCursor) -> None:
        test, outcomes = match["test"], self.reruns_by_test if match["outcome"] == "RERUN" else self.failures_by_test
        if len(outcomes) > MAX_FAILURES:
            raise ParseLimitError
        if match["outcome"] == "RERUN" and (rerun := self._parse_rerun_traceback(test, cursor)):
            outcomes[test] = rerun
            return
        if match["outcome"] == "ERROR" and (".py" in test or self.is_running):
            self.errored_tests.add(test)
        if (".py" in test or self.is_running) and (match["error"] or test not in outcomes):
            is_only_source = match["error"] and not self.failures  # In CI, the summary has the whole message.
            continuation_lines = cursor.peek_lines_after(_SUMMARY_END, limit=50) if is_only_source else []
            trace = parse_python_exception(
                "\n".join([self._restore_truncated_error(match["error"] or ""), *continuation_lines])
            )
            outcomes[test] = trace.build_failure(
                test, [cursor.text, *continuation_lines], cursor.line_number, extract_node_id_path(test)
            )

    @on_line(r"!!! (stopping after|Interrupted|KeyboardInterrupt|xdist|_pytest)|INTERNALERROR>", r"!!!|INTERNALERROR")
    @on_line(r"Required test coverage of .* not reached|maximum crashed workers", r"(?:FAIL|ERROR):? |=+ xdist")
    def record_run_error(self, _: re.Match[str], cursor: LineCursor) -> None:
        if "during collection" in cursor.text:
            self.state.mark_interrupted()
        else:
            self.state.mark_incomplete()

    @on_line(*FATAL_ERROR_TRIGGER)
    def store_fatal_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        if len(self.fatal_errors) < _MAX_FATAL_ERRORS:
            self.fatal_errors.append(parse_fatal_error(match[1], cursor))

    @on_line(r"crashed while running '", _CRASHED.pattern)
    def parse_worker_crash(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add a crash that was pasted without its heading."""
        failure = Trace(message=cursor.text).build_failure(match[1], [cursor.text], cursor.line_number)
        self.failures_by_test.setdefault(match[1], replace(failure, file=extract_node_id_path(match[1])))

    @on_line(r"Results \(\d.*\):", r"Results \(\d.*\):$")
    def parse_multiline_summary(self, _: re.Match[str], cursor: LineCursor) -> None:
        counts = (_COUNT.match(line.lstrip()) for line in cursor.consume_lines(_UNINDENTED))
        self.end_run(sum(int(count[1]) for count in counts if count))

    @on_line(r" in [\d.]+( seconds|s)( \([\d:]+\))? =", _TOTALS)
    @on_line(
        r"\d (subtests )?(passed|failed|errors?|skipped|warnings?|reruns?|deselected|xfailed|xpassed) in \d",
        _QUIET_TOTALS,
    )
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        if cursor.text.startswith("=") or re.match(r"\d+ (?:failed|passed|errors?)(?:,|$)", match[1]):
            failure_count = sum(map(int, _COUNT.findall(match[1])))
            if (
                failure_count
                and sum_summary_counts("passed|failed|error|skipped|xfailed|xpassed", match[1]) < self.selected_count
            ):
                self.state.mark_interrupted()
            self.end_run(failure_count)

    def finish_run(self) -> None:
        if self.failures or self.failures_by_test or self.is_running:
            self.end_run(None)

    def end_run(self, reported_count: int | None) -> None:
        if self._has_errors_before_tests():
            self.state.mark_interrupted()
        failures = assign_node_ids(self.failures, self.failures_by_test, self.root_directory)
        self.failures = [self._describe_crash(f) if _CRASH_SUMMARY.match(f.message) else f for f in failures]
        failed_tests = {failure.test for failure in self.failures}
        if reported_count == len(self.failures):  # Otherwise a test that was run again may be among the missing.
            self.failures += [
                replace(f, passed_on_retry=True) for f in self.reruns_by_test.values() if f.test not in failed_tests
            ]
        self.selected_count, self.errored_tests, self.setup_errors = 0, set(), []
        self.section, self.failures_by_test, self.reruns_by_test, self.single_line_errors = "", {}, {}, []
        super().end_run(reported_count)

    def _describe_crash(self, failure: Failure) -> Failure:
        """Convert xdist's report of a crashed worker to a crash, with the signal and frames of faulthandler's dump."""
        function = (failure.test or "").partition("[")[0].rpartition("::")[2]
        crash = next((error for error in self.fatal_errors if error.test == function), failure)
        return replace(
            crash,
            test=failure.test,
            file=failure.file,
            line=failure.line,
            kind=FailureKind.CRASH,
            message=CRASH_MESSAGE,
        )

    def _parse_rerun_traceback(self, test: str, cursor: LineCursor) -> Failure | None:
        """Return the failure of a retried attempt, whose traceback `--rerun-show-tracebacks` prints in the summary."""
        if self.section != "rerun test summary info":
            return None
        lines = cursor.peek_lines_after(_RERUN_END, limit=10_000)
        trace = parse_python_trace(lines)
        if trace is None:
            return None
        return trace.build_failure(test, [cursor.text, *lines], cursor.line_number, extract_node_id_path(test))

    def _has_errors_before_tests(self) -> bool:
        """Return whether a file was not collected, or one fixture failed for several tests.

        Without tracebacks, errors of several tests are assumed to come from one fixture.
        """
        is_file_missing = any("::" not in test for test in self.errored_tests)
        is_fixture_shared = len(set(self.setup_errors)) < len(self.setup_errors)
        return is_file_missing or is_fixture_shared or (not self.failures and len(self.errored_tests) > 1)

    def _restore_truncated_error(self, summary: str) -> str:
        """Return the `--tb=line` error for `summary`, which is truncated to the terminal's width."""
        if self.single_line_errors and self.section == "short test summary info":
            full_error = self.single_line_errors.pop(0)
            return full_error if full_error.startswith(summary.removesuffix("...")) else summary
        return summary


def _skip_nested_run(cursor: LineCursor) -> bool:
    """Consume the run at `cursor` if the summary of the enclosing run follows its own. Return whether it did."""
    depth, nested_length = 2, 0
    for length, line in enumerate(cursor.peek_lines_after(_STEP_END, limit=_MAX_NESTED_LINES), 1):
        depth += bool(_SESSION_START.match(line)) - bool(" in " in line and _SESSION_END.match(line))
        if depth == 1:
            nested_length = nested_length or length
        elif depth == 0:
            cursor.consume_lines(limit=nested_length)
            return True
    return False
