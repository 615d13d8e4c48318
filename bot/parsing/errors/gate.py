"""Detecting that `flakebot gate` passed a job whose tests failed."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import LogParser, on_line


class GateOutputParser(LogParser):
    @on_line(r"flakebot gate: let through", r"flakebot gate: let through")
    def record_gate_pass(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.is_gated = True
