"""What make, package managers and monorepo tools report about their tasks: started, failed or skipped."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.timeline import FailedTaskCount, RecursiveRunFailure, TaskStart

_NOT_A_LIST_ITEM = compile_regex(r"(?!\s*(?:- |$))")


class TaskParser(LogParser):
    package_count = scope_line = 0
    continues_on_error = False

    @on_line(r"> nx run ", r"\W*> nx run (\S+)")
    @on_line(r"> [\w@/.-]+:[\w:-]+( +\[.*\])?\s*$", r"\W*> ([\w@/.-]+:[\w:-]+)(?: +\[.*\])?$")  # Lerna
    @on_line(r"nox > Running session ", r"nox > Running session (\S+)")
    @on_line(r"\] --- .*:(test|integration-test|verify|check) ", r"\[INFO\] --- \S+:([\w-]+) ")  # Maven
    def parse_task_start(self, match: re.Match[str], cursor: LineCursor) -> None:
        neighbors = cursor.peek_lines_after(limit=1) + cursor.peek_lines_before(limit=1)
        if not any(line.startswith("> ") for line in neighbors):  # npm echoes a script as two such lines.
            self.timeline.add_event(TaskStart(cursor.line_number, cursor.label, match[1]))

    @on_line(r"cache (miss|hit|bypass)[, ]", r"(?:(\S+): )?cache .* [0-9a-f]{16}")
    def parse_turborepo_task_start(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Record a task. In Actions, its name is the title of a group rather than a prefix of each line."""
        name = (
            match[1]
            or cursor.label.rstrip(": ")
            or "".join(cursor.peek_lines_before(limit=1)).removeprefix("::group::")
        )
        self.timeline.add_event(
            TaskStart(cursor.line_number, "", name if re.fullmatch(r"\S+:\S+", name) else "turbo task")
        )

    @on_line(r"make(\[\d+\])?: \*\*\* \[.*\] Error \d", r"\S*make(?:\[(\d{1,3})\])?: \*\*\* \[(?:.*: )?(.*)\] Error")
    def parse_make_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.timeline.add_task_failure("make", cursor, match[2], int(match[1] or 0))

    @on_line(r"npm (error|ERR!) Lifecycle script ", r"npm \S+ Lifecycle")
    @on_line(r"ELIFECYCLE.* (Command|Test) failed", r"\W*ELIFECYCLE")
    @on_line(r"error Command failed with exit code", r"error Command")
    @on_line(r'error: script ".*" exited with code', r"error: script")
    @on_line(r"\w: Failed\s*$", r"Failed$")  # pnpm --recursive
    @on_line(r"\] .* exited with code [1-9]", r"(?!\[).* exited with code \d+$")  # concurrently
    def parse_script_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        if "node_modules/" not in cursor.label:  # The build of an optional dependency may fail.
            self.timeline.add_task_failure("npm", cursor)

    @on_line(r"nox > Session ", r"nox > Session (\S+) (?:failed|raised)")
    def parse_nox_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.timeline.add_task_failure("nox", cursor, match[1])

    @on_line(r"• Running .* in \d+ packages", r"\s*• Running .* in (\d{1,6}) packages")
    @on_line(r"Scope: (all )?\d+ (of \d+ )?workspace projects", r"Scope: (?:all )?(\d{1,6}) ")
    @on_line(r"lerna info Executing command in \d", r"lerna info Executing command in (\d{1,6}) ")
    def parse_package_count(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.package_count, self.scope_line, self.continues_on_error = int(match[1]), cursor.line_number, False

    @on_line(r"command finished with error, but continuing")
    def record_turborepo_continuation(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.continues_on_error = True

    @on_line(r"Tasks: +\d+ successful, \d+ total", r"\s*Tasks: +(\d{1,6}) successful, (\d{1,6}) total")
    def parse_turborepo_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Check the task counts. The total omits unstarted tasks, so it is also compared with the package count."""
        failed_line = next(
            (line for line in cursor.peek_lines_after(limit=6) if line.lstrip().startswith("Failed: ")), ""
        )
        failed_count, successful_count, total_count = failed_line.count("#"), int(match[1]), int(match[2])
        expected_count = total_count if self.continues_on_error else max(total_count, self.package_count)
        if successful_count < total_count:
            self.timeline.add_event(FailedTaskCount(cursor.line_number, cursor.label, failed_count))
            if successful_count + max(failed_count, 1) < expected_count:
                self.state.mark_interrupted()

    @on_line(r"Failed tasks:\s*$", r"\s*Failed tasks:")
    def parse_nx_failures(self, _: re.Match[str], cursor: LineCursor) -> None:
        failed_count = sum(map(bool, cursor.peek_lines_after(_NOT_A_LIST_ITEM)))
        self.timeline.add_event(FailedTaskCount(cursor.line_number, cursor.label, failed_count))

    @on_line(r'ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL|"pnpm recursive run" failed|lerna ERR! .* exited \d+ in ')
    def parse_recursive_run_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.timeline.add_event(
            RecursiveRunFailure(cursor.line_number, cursor.label, self.scope_line, self.package_count)
        )

    @on_line(r"Tasks not run because|targets? skipped because|Sending SIG(TERM|KILL) to other processes")
    def record_skipped_tasks(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()
