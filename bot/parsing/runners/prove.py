"""Perl's prove without `-v`, which shows the diagnostics of Test::More and Test2 but not the TAP stream."""

import re
from dataclasses import replace

from bot.domain.failure import Frame
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import NO_LABEL, BlockParser, build_frame, consume_block, join_message, split_blocks
from bot.parsing.state import ParseState
from bot.parsing.traces.trace import Trace

_HEADING = r"(?:\S+ \.+ [\d/? ]*?)?( *)# +Failed test(?: '(.*?)'?)?(?: at (\S+) line (\d+)\.)?$"
_FILE_RESULT = r"(\S+) +\(Wstat: .* Failed: (\d+)\)"


class ProveParser(BlockParser):
    name = "prove"
    summary_patterns = ((r"Files=\d+, Tests=\d", r"Files="),)
    failure_count_pattern = r"\(Wstat: .* Failed: (\d+)\)"
    test_count_pattern = r"Tests=(\d+)"
    counts_errors = True

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._subtest_count = 0  # of the last failures, whose parent test has not been printed yet
        self._is_verbose = False  # The TAP parser reports the failures.

    @on_line(r"not ok \d", r"not ok \d")
    def record_tap_stream(self, _: re.Match[str], cursor: LineCursor) -> None:
        self._is_verbose = True
        self.failures, self.error_count, self._subtest_count = [], 0, 0

    @on_line(r"# +Failed test", NO_LABEL + _HEADING)
    def parse_diagnostic(self, match: re.Match[str], cursor: LineCursor) -> None:
        if self._is_verbose:
            return
        block = consume_block(cursor, rf"(?!\s*#)|{_HEADING}|\s*# (?:Looks like|Subtest|Tests were run)", limit=200)
        lines = [line.strip().removeprefix("#") for line in block]
        location = re.match(r"\s*at (\S+) line (\d+)", "".join(lines[:1]))
        file, line_number = location.groups() if location else match.group(3, 4)
        title, is_subtest = match[2], len(match[1]) >= 4
        if self._subtest_count and not is_subtest:
            self._name_subtests(file, title)
            return
        frames = (build_frame(file, line_number),) if file else ()
        trace = Trace(message=join_message(lines[bool(location) :]), frames=frames)
        failure = trace.build_failure(_join_names(file, title), [cursor.text, *block], cursor.line_number, file)
        if is_subtest:
            self.add_failure(replace(failure, test=title or failure.test))
            self._subtest_count += 1
        else:
            self.add_parsed_error(failure)

    def read_summary(self, cursor: LineCursor) -> str | None:
        is_verbose, self._is_verbose, self._subtest_count = self._is_verbose, False, 0
        if is_verbose:
            return None
        if "All tests successful." in cursor.peek_lines_before(limit=1):
            return cursor.text
        report = cursor.peek_lines_before(re.compile(r"Test Summary Report|Files="), limit=2000)
        for block in split_blocks(report, _FILE_RESULT):
            if re.search(r"Parse errors|Non-zero wait|exit status: 255|Failed: 0\)\n +Non-zero", "\n".join(block)):
                self._add_aborted_file(block, cursor)
            elif not self.error_count and "Failed: 0)" not in block[0]:  # The diagnostics were not shown.
                self.add_failure(Trace().build_failure(block[0].split()[0], block, cursor.line_number))
        return "\n".join([*report, cursor.text])

    def _name_subtests(self, file: str | None, parent: str | None) -> None:
        """Qualify the pending subtests with their `parent`, which prove counts in their stead."""
        subtests = self.failures[-self._subtest_count :]
        self.failures[-self._subtest_count :] = [
            replace(failure, test=_join_names(file, parent, failure.test if failure.test != file else None))
            for failure in subtests
        ]
        self.error_count += 1
        self._subtest_count = 0

    def _add_aborted_file(self, block: list[str], cursor: LineCursor) -> None:
        self.state.mark_interrupted()
        file = block[0].split()[0]
        deaths = [line for line in cursor.peek_lines_before() if re.match(rf"[^#]+ at {re.escape(file)} line \d", line)]
        trace = Trace(message=join_message(deaths[-1:] + block[1:]), frames=(Frame(file),))
        self.add_error(file, trace, deaths[-1:] + block, cursor, file)


def _join_names(*names: str | None) -> str | None:
    return " > ".join(filter(None, names)) or None
