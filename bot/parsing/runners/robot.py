"""Robot Framework's verbose and dotted console output."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import NO_LABEL, BlockParser, consume_block, join_message
from bot.parsing.traces.trace import Trace, split_error_type

_RULE = r"(?:-{40,}|={40,})$"
_STATISTICS = r"\d+ (?:critical )?(?:test|task)s?(?: total)?, \d+ passed, \d+ failed"
_NOT_RUN = r"exit-on-(?:failure|error) mode is in use|Test execution stopped due to a fatal error"


class RobotParser(BlockParser):
    name = "robot"
    summary_patterns = ((r"Output:  \S", r"Output:  "),)
    interrupting_error_pattern = r"^Parent suite setup failed|^Execution terminated by signal"
    counts_errors = True  # Truncation can give two tests the same name.
    _suite = ""

    @on_line(r"\| FAIL \|", rf"{NO_LABEL}(.*)\| FAIL \|$")
    def parse_result(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(cursor, rf"{_RULE}|{_STATISTICS}|.*\| (?:PASS|FAIL|SKIP) \|$")
        if re.match(_STATISTICS, "".join(cursor.peek_lines_after(limit=1))):  # the result of a suite
            return
        self._update_suite(cursor)
        # What a test logs to the console separates its name from its result.
        output = cursor.peek_lines_before(re.compile(_RULE), limit=50)
        has_rule = len(cursor.peek_lines_before(limit=len(output) + 1)) > len(output) and len(output) < 50
        first_line = output[0] if has_rule and output and output[0] else match[1]
        title = re.split(r" :: |  ", first_line)[0].strip()
        self._add_test(".".join(filter(None, (self._suite, title))), block, cursor)

    @on_line(r"FAIL: [^.(]+\.", r"FAIL: ([^.(]+\..+)")
    def parse_dotted_result(self, match: re.Match[str], cursor: LineCursor) -> None:
        if cursor.peek_lines_before(limit=1) == ["-" * 78]:
            self._add_test(match[1], consume_block(cursor, _RULE), cursor)

    def read_summary(self, cursor: LineCursor) -> str | None:
        """Return the statistics of the top-level suite, which precede the paths of the output files."""
        return next((line for line in reversed(cursor.peek_lines_before(limit=3)) if re.match(_STATISTICS, line)), None)

    def _update_suite(self, cursor: LineCursor) -> None:
        """Read the suite's name from its header, unless the previous failure was in the same suite."""
        lines = cursor.peek_lines_before(re.compile(r"={40,}$|.*\| FAIL \|$"), limit=2000)
        header = cursor.peek_lines_before(limit=len(lines) + 2)[:2]
        if len(header) == 2 and re.match(r"={40,}$", header[1]):
            self._suite = header[0].partition(" :: ")[0]

    def _add_test(self, test: str, block: list[str], cursor: LineCursor) -> None:
        message = join_message(block)
        if re.search(_NOT_RUN, message):
            self.state.mark_interrupted()
        else:
            self.add_error(test, Trace(*split_error_type(message)), [cursor.text, *block], cursor)
