"""Julia's Test library. A test is the innermost `@testset`.

A top-level test set that fails ends the process. Only a comparison with a passing run shows whether others were left.
"""

import re

from bot.domain.failure import Frame
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import NO_LABEL, BlockParser, build_frame, consume_block, join_message, split_at
from bot.parsing.traces.trace import Trace

_HEADING = r"(?:(.+): )?(?:Test Failed|Error During Test) at (.+):(\d+)$"
_FRAME = r"\[\d+\] (macro|top-level|[^\s(]+).*?(?:\n\s*@ (?:[\w.]+ )?| at )(\S+\.jl):(\d+)"
_LIBRARY_PATH = r"^\.[/\\]|[/\\](?:stdlib|\.julia[/\\]packages)[/\\]"


class JuliaParser(BlockParser):
    name = "julia"
    summary_patterns = ((r"Test Summary: +\|", r"Test Summary:"),)
    interruption_patterns = ((r"Fail-fast enabled: ", r"Fail-fast"),)
    failure_count_pattern = r"(?:Fail|Error) (\d+)"
    test_count_pattern = r"Total (\d+)"
    counts_errors = True
    interrupting_error_pattern = r"^Got exception outside of a @test"

    @on_line(r"(Test Failed|Error During Test) at ", NO_LABEL + _HEADING)
    def parse_error(self, match: re.Match[str], cursor: LineCursor) -> None:
        # The summary of a distributed run names the test set on the line above.
        test = match[1] or "".join(re.findall(r"^Error in testset (.+):$", "".join(cursor.peek_lines_before(limit=1))))
        block = consume_block(cursor, rf"{_HEADING}|Test Summary:|ERROR: |Error in testset ")
        trace = _parse_block(block, build_frame(match[2], match[3]))
        self.add_error(test or None, trace, [cursor.text, *block], cursor)

    def read_summary(self, cursor: LineCursor) -> str:
        """Return each column's title with its total. The cells are right-aligned, and empty for a count of 0."""
        titles, totals = cursor.text.partition("|")[2], "".join(cursor.peek_lines_after(limit=1)).rpartition("|")[2]
        cells = {cell.end(): cell[0] for cell in re.finditer(r"\S+", totals)}
        return " ".join(f"{title[0]} {cells.get(title.end(), 0)}" for title in re.finditer(r"\S+", titles))


def _parse_block(block: list[str], location: Frame) -> Trace:
    """Parse the error of the `@test` at `location`. The frames of the enclosing test sets are dropped."""
    message_lines, stack = split_at(block, r"\s*Stacktrace:")
    message = join_message(message_lines if stack else split_at(message_lines, r"$")[0])
    statement = re.search(r"Expression: (.*)", message)
    causes = [line.strip() for line in stack if re.match(r"\s*(?:caused by|nested task error): ", line)]
    frames = [
        build_frame(path, line, function)
        for function, path, line in reversed(re.findall(_FRAME, "\n".join(stack)))
        if function not in ("macro", "top-level") and not re.search(_LIBRARY_PATH, path)
    ]
    return Trace("", "\n".join([message, *causes]), statement[1] if statement else "", (location, *frames))
