"""`bazel test`. A target whose output names failed tests is reported as those tests."""

import re
from collections import defaultdict
from dataclasses import replace

from bot.domain.failure import FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.targets import MAX_TARGET_OUTPUT_LINES, TargetRun
from bot.parsing.state import ParseState

_TARGET = r"(@{0,2}[\w.~+-]*//[^\s:]*:\S+?)"
_OUTPUT_END = compile_regex(r"={80}$|={20} Test output for ")
_COUNT = compile_regex(r"(\d{1,9}) fails? (?:locally|remotely)")
_NESTED_PARSE_COST = 100  # in lines, of parsing a target's output as a separate log
_MAX_RUNS = 100  # per target, counting shards and attempts


class BazelParser(LogParser):
    name = "bazel"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._runs: defaultdict[str, list[TargetRun]] = defaultdict(list)
        self._failed_targets: set[str] = set()

    @on_line(r"==== Test output for ", rf"={{20}} Test output for {_TARGET}(?: \(.*\))?:$")
    def parse_test_output(self, match: re.Match[str], cursor: LineCursor) -> None:
        run = TargetRun.parse_output(
            match[1], cursor.consume_lines(_OUTPUT_END, limit=MAX_TARGET_OUTPUT_LINES), cursor.line_number
        )
        if len(self._runs[match[1]]) < _MAX_RUNS:
            self._runs[match[1]].append(run)
        self.is_running = True
        cursor.lines_read_count += _NESTED_PARSE_COST

    @on_line(
        r"(FAILED|TIMEOUT|FLAKY, failed) in \d",
        rf"{_TARGET} +(?:\(.*cached\) )?(FAILED|TIMEOUT|FLAKY)(?:, failed)? in (?:(\d{{1,9}}) out of )?",
    )
    def parse_target_status(self, match: re.Match[str], cursor: LineCursor) -> None:
        target, status = match[1], match[2]
        runs = self._runs.pop(target, None) or [TargetRun.parse_output(target, [], cursor.line_number)]
        relevant_runs = [run for run in runs if run.test_failures or run.has_unfinished_test] or runs[:1]
        kind_and_type = (FailureKind.TIMEOUT, "Timeout") if status == "TIMEOUT" else (FailureKind.TEST, "")
        for failure in dict.fromkeys(
            failure for run in relevant_runs for failure in run.list_failures(*kind_and_type, cursor.text)
        ):
            self.add_failure(replace(failure, passed_on_retry=status == "FLAKY"))
        if status != "FLAKY":
            self._failed_targets.add(target)
            has_unparsed_shards = relevant_runs[0].test_failures and len(relevant_runs) < int(match[3] or 1)
            if has_unparsed_shards or any(run.may_omit_failures for run in relevant_runs):
                self.state.mark_incomplete()

    @on_line(r"  (NO STATUS|INCOMPLETE|FAILED TO BUILD)", rf"{_TARGET} +(?:NO STATUS|INCOMPLETE|FAILED TO BUILD)")
    @on_line(r"Build did NOT complete successfully", r"(?:ERROR|FAILED): Build did NOT")
    def record_unrun_target(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()

    @on_line(r"Executed \d+ out of \d+ tests?: ", r"Executed \d+ out of \d+ tests?: (.*)")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        count_matches = (
            sum(map(int, _COUNT.findall(match[1]))) == len(self._failed_targets) and "to build" not in match[1]
        )
        self._runs.clear()
        self._failed_targets.clear()
        self.end_run(sum(not failure.passed_on_retry for failure in self.failures) if count_matches else None)

    def finish_run(self) -> None:
        self.failures += [failure for runs in self._runs.values() for run in runs for failure in run.test_failures]
        super().finish_run()
