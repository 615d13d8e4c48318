"""The CI system's markers for the start, failure and end of steps and jobs."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line

_KILLED = compile_regex(r"124|13\d|14[0-3]|-\d\d+|\d{4,}")  # by `timeout`, a signal or a Windows exception
_NEXT_STEP = compile_regex(
    r"Run |Post job cleanup|Cleaning up orphan|Stop and remove container|Print service container"
)


class StepParser(LogParser):
    @on_line(r"##\[group\]Run ", r"Run ")
    @on_line(r'" exited with 0\.', r'(?:The command ".*)?" exited')
    def start_step(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.record_step_start(cursor.line_number)

    @on_line(r"Process completed with exit code -?[1-9]", r"(?:Error: )?Process completed with exit code (-?\d+)")
    @on_line(r'" (failed and )?exited with [1-9]', r'(?!ERROR: ).*" (?:failed and )?exited with (\d+)(?:\.$| during)')
    @on_line(r"script returned exit code -?[1-9]", r"(?:ERROR: )?script returned exit code (-?\d+)")
    @on_line(r"Error: The command exited with status -?[1-9]", r".{0,3}Error: The command exited with status (-?\d+)")
    @on_line(r"Exited with code (exit status )?[1-9]", r"Exited with code (?:exit status )?(\d+)")
    @on_line(r"Command exited with code -?[1-9]", r"Command exited with code (-?\d+)")
    @on_line(r"' marked build as failure", r"Build step '()")
    def record_step_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.record_step_failure(cursor)
        if _KILLED.fullmatch(match[1]):
            self.state.mark_interrupted()

    @on_line(r"##\[error\]")
    def parse_error_annotation(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Fail the step if the annotation is its last line. Those of problem matchers come earlier."""
        if not cursor.text.startswith("Process completed") and not cursor.peek_lines_after(_NEXT_STEP, limit=1):
            self.state.record_step_failure(cursor)

    @on_line(
        r"The operation was canceled|The runner has received a shutdown signal", r"(?:Error: )?The (?:operation|runner)"
    )
    @on_line(r"Finished: ABORTED", r"Finished")
    def record_cancellation(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()

    @on_line(r"travis_fold:start:(system_info|worker_info)")
    def record_job_start(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.expects_job_end = True

    @on_line(r"Done\. Your build exited with", r"Done\. Your build exited with (?:(0)|\d+)")
    @on_line(r"Finished: (SUCCESS|FAILURE|UNSTABLE)", r"Finished: (?:(SUCCESS)|\w+)$")
    @on_line(r"ERROR: Job failed|Job succeeded", r"(Job succeeded)$|ERROR: Job failed")
    def record_job_end(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.state.record_job_end(cursor, has_passed=bool(match[1]))
