"""The commands that tox and npm-run-all run within one step, each of which can fail separately."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import LogParser, on_line


class SubcommandParser(LogParser):
    @on_line(r": commands\[\d+\](>| \|) ")
    def start_command(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.record_command_start(cursor.line_number)

    @on_line(r": exit -?[1-9]\d* \([\d.]+ seconds\)", r"\S+: exit ")
    @on_line(r"ERROR: InvocationError", r"ERROR: InvocationError")
    @on_line(r'ERROR: ".+" exited with \d', 'ERROR: "')
    def record_command_failure(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.record_command_failure(cursor)
