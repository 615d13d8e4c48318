"""testthat's check, progress and summary reporters, also as `R CMD check` quotes them."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, build_frame, consume_block, join_message, split_at
from bot.parsing.traces.trace import Trace

_MARKER = r"\s*(?:(?:──|--) )?(?:\d+\. )?"
_LOCATION = r"'?(?P<file>[^:']+)(?::(?P<line>\d+))?(?::\d+)?'?"
_HEADING = rf"{_MARKER}(?:Failure|Error) \({_LOCATION}\): (?P<test>.+?)(?: [─-]+)?$"
_VERSION_2_HEADING = r"\s*(?:──|--) \d+\. (?:Failure|Error): (?P<test>.+?) \(@(?P<file>[^#]+)#(?P<line>\d+)\)"
_SECTION = r"\s*(?:══|==) [A-Z]"
_BLOCK_END = (
    rf"{_HEADING}|{_MARKER}(?:Warning|Skip) \(|\s*(?:── |-- \S.* --|══ |== \S.* ==|[─-]{{20}}|\[ FAIL |[✔✖⠏] \|)"
)


class TestthatParser(BlockParser):
    name = "testthat"
    summary_patterns = ((r"\[ FAIL \d+ \| WARN |OK: \d+ (\| )?SKIPPED: \d", r"\s*(?:\[ FAIL |(?:\[ )?OK: )"),)
    interruption_patterns = ((r"Maximum number of failures exceeded|(══|==) Terminated early", ""),)
    failure_count_pattern = r"FAIL(?:ED:)? (\d+)"
    test_count_pattern = r"(?:FAIL|PASS|FAILED:|OK:) (\d+)"
    counts_errors = True
    interrupting_error_pattern = r"^\(code run outside of"

    @on_line(r"(Failure|Error) \('?[^:]+\.[Rr][:')]|(Failure|Error) \(\?\?\?\)", _HEADING)
    @on_line(r"\d\. (Failure|Error): .*\(@", _VERSION_2_HEADING)
    def parse_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(cursor, _BLOCK_END, limit=200)
        message_lines, stack = split_at(block, r"\s*(?:Backtrace:|1: )")
        locations = [match.group("file", "line"), *re.findall(r" at (\S+\.[Rr]):(\d+)", "\n".join(stack))]
        frames = tuple(build_frame(path, line) for path, line in dict.fromkeys(locations))
        trace = Trace(message=join_message(message_lines), frames=frames)
        self.add_error(match["test"], trace, [cursor.text, *block], cursor)

    @on_line(r"(─|═|-|=) Failed tests (─|═|-|=)", r"\s*[─═=-]+ Failed tests ")
    def start_failure_list(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Discard the errors that the progress reporter printed as they occurred, since this list repeats them."""
        self.failures, self.error_count = [], 0

    def read_summary(self, cursor: LineCursor) -> str | None:
        """Skip the counts that the check reporter prints before its lists, since it repeats them afterwards."""
        following_line = next(filter(str.strip, cursor.peek_lines_after(limit=2)), "")
        return None if re.match(_SECTION, following_line) else cursor.text
