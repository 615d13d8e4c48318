"""unittest, and the runners that share its format: nose and Django's."""

import re
from dataclasses import replace

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.seeds import find_seed
from bot.parsing.traces.python import mark_import_error, parse_python_trace
from bot.parsing.traces.trace import Trace

_HEADING = compile_regex(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[.*?\])?: (.+)")
_SEPARATOR = compile_regex(r"-{70}$")
_BLOCK_END = compile_regex(r"={70}$|-+ >> begin captured|Std(?:out|err):$|Ran \d+ tests? in |Process completed")
_NEXT_TEST = compile_regex(r"={70}$|Ran \d+ tests? in ")
_METHOD = compile_regex(r"(\w+) \(([\w.]+)\)(.*)")
_LOAD_ERROR = compile_regex(r"\(unittest\.loader\.|^Failure: \w+ \(")  # The second form is nose's.
_COUNT = compile_regex(r"(?:\(|, )(?:failures|errors|unexpected successes)=(\d{1,9})")
_STATUS = compile_regex(r"(?:OK|FAILED|NO TESTS RAN)(?: \(.*\))?$")


class UnittestParser(LogParser):
    name = "unittest"
    fail_fast_pattern = r"(unittest|nosetests|manage\.py test) (.* )?(-f|-x|--failfast|--stop)\b"
    expected_test_count = 0

    @on_line(r"={70}\s*$", r"={70}$")
    def parse_separator(self, _: re.Match[str], cursor: LineCursor) -> None:
        if heading := _HEADING.match("".join(cursor.peek_lines_after(limit=1))):
            cursor.consume_lines(limit=1)
            self._add_test_failure(heading, cursor, cursor.line_number + 1)

    @on_line(r"(FAIL|ERROR): \w+ \([\w.]+\)", _HEADING.pattern)
    def parse_heading(self, heading: re.Match[str], cursor: LineCursor) -> None:
        """Add a failure whose preceding separator is missing or shares a line with other output."""
        if _is_underlined(cursor):
            self._add_test_failure(heading, cursor, cursor.line_number)

    def _add_test_failure(self, match: re.Match[str], cursor: LineCursor, line_number: int) -> None:
        heading = (
            [match[0], *cursor.consume_lines(_SEPARATOR, limit=2), *cursor.consume_lines(limit=1)]
            if _is_underlined(cursor)
            else [match[0]]
        )
        lines = heading + _strip_trailing_separator(cursor.consume_lines(_BLOCK_END))
        trace = parse_python_trace(lines) or Trace(message="\n".join(lines[len(heading) :]).strip())
        file = next((frame.path for frame in trace.frames if match[1].startswith(f"{frame.function} ")), None)
        failure = trace.build_failure(_normalize_test_name(match[1]), lines, line_number, file)
        if _LOAD_ERROR.search(match[1]):
            self.state.mark_interrupted()
            failure = mark_import_error(failure)
        seed = failure.seed or find_seed("\n".join(cursor.peek_lines_after(_NEXT_TEST, limit=200)))
        self.add_failure(replace(failure, seed=seed))

    @on_line(r"Found \d+ test\(s\)", r"Found (\d+) test")
    def start_run(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.is_running, self.expected_test_count = True, int(match[1][:9])

    @on_line(r"Ran \d+ tests? in ", r"Ran (\d{1,9}) tests? in [\d.]+s")
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        if self.failures and int(match[1]) < self.expected_test_count:
            self.state.mark_incomplete()
        self.expected_test_count = 0
        status_line = next(filter(_STATUS.match, cursor.peek_lines_after(limit=10)), None)
        self.end_run(sum(map(int, _COUNT.findall(status_line))) if status_line else None)


def _is_underlined(cursor: LineCursor) -> bool:
    """Return whether a separator follows the heading, possibly after the first line of a docstring."""
    return any(map(_SEPARATOR.match, cursor.peek_lines_after(limit=3)))


def _strip_trailing_separator(lines: list[str]) -> list[str]:
    """Remove the separator that precedes the summary from the `lines` of the last failure."""
    return lines[:-1] if lines and re.fullmatch("-{40,}", lines[-1]) else lines


def _normalize_test_name(heading: str) -> str:
    """Convert `test_x (module.Class)` to `module.Class.test_x`, with a subtest's parameters in brackets."""
    if not (parts := _METHOD.fullmatch(heading)):
        return heading.removeprefix("Doctest: ")
    method, owner, subtest = parts.groups()
    if owner.startswith("unittest.loader."):  # a module that could not be imported
        return method
    name = owner if owner.endswith(f".{method}") else f"{owner}.{method}"
    return f"{name}[{subtest.strip()[1:-1].replace('] (', ', ')}]" if subtest else name
