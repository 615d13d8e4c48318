"""ScalaTest under any build tool, and MUnit and JUnit under sbt."""

import re
from dataclasses import replace

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import NO_LABEL, BlockParser, build_frame, consume_block, join_message, split_at
from bot.parsing.runners.indentation import measure_indent
from bot.parsing.traces.java import parse_java_error
from bot.parsing.traces.trace import Trace

_LEVEL = r"(?:\[(?:info|error)\] ?|Error: )"
_SBT_TOTALS = rf"{_LEVEL}?(?:Passed|Failed|Error): Total \d+, Failed "
_SUITE = r"(?:[a-z]\w*\.)*[A-Z][\w$]*:$"
_TEST = r"\s*(?:- |Scenario: )"


class SbtParser(BlockParser):
    name = "sbt"
    summary_patterns = (
        (r"Tests: succeeded \d+, failed ", rf"{_LEVEL}?Tests: succeeded "),
        (r": Total \d+, Failed \d+, Errors ", _SBT_TOTALS),
    )
    interruption_patterns = (
        (r"\*\*\* (RUN |\d+ SUITES? )?ABORTED \*\*\*|Could not run test \S+: ", ""),
        # Behind an unknown prefix, as in a nested build, the failures that these totals count were not parsed.
        (r"(Failed|Error): Total \d+, Failed ", rf"{NO_LABEL}(?!{_SBT_TOTALS})"),
    )
    failure_count_pattern = r"\b(?:[Ff]ailed|Errors) (\d+)"
    test_count_pattern = r"(?:succeeded|Passed|[Ff]ailed|Errors) (\d+)"
    counts_errors = True
    interrupting_error_pattern = r"\.(?:beforeAll\(.*|initializationError)$"

    @on_line(
        r" \*\*\* (FAILED|ABORTED) \*\*\*",
        rf"{NO_LABEL}(\[info\] )?+( *)(?:- (.+)|(Scenario: .+)|([\w.$]+)(?= \*+ A)) \*+ (?:FAILED|ABORTED) \*+",
    )
    def parse_scalatest_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        prefix = match[1] or ""
        indent = max(0, len(match[2]) - 2 * bool(match[4]))  # A scenario is indented like its error.
        end_pattern = rf"(?!{re.escape(prefix)} {{{indent + 1}}}|{re.escape(prefix.strip())}$)|{_LEVEL}?{_TEST}"
        block = [_strip_level(line) for line in consume_block(cursor, end_pattern)]
        scopes = [] if match[5] else _find_scopes(cursor, prefix, indent)
        test = " ".join([*scopes, match[3] or match[4] or match[5]])
        self.add_error(test, _parse_scalatest_error(block), [cursor.text, *block], cursor)

    @on_line(r"==> X ", rf"{_LEVEL}?==> X (.*?\S) ++[\d.]+s (.*)")
    def parse_munit_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(cursor, r"==> |  \+ |[\w.$]+:$|\[(?:info|error|warn|success)\] ", limit=200)
        self.add_error(match[1], _parse_munit_error([match[2], *block]), [cursor.text, *block], cursor)

    @on_line(r"Test \S+ failed: ", rf"{_LEVEL}Test (\S+) failed: (.*)")
    def parse_junit_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(cursor, rf"(?!{_LEVEL})|\[info\]|{_LEVEL}(?:Test \S+ |Failed|Error: Total)")
        lines = [re.sub(r", took [\d.]+ ?s(?:ec)?$", "", _strip_level(line)) for line in (match[2], *block)]
        self.add_error(match[1], parse_java_error(lines), [cursor.text, *block], cursor)

    def read_summary(self, cursor: LineCursor) -> str | None:
        """Prefer sbt's totals, which follow ScalaTest's and include the other frameworks' tests."""
        following_lines = cursor.peek_lines_after(limit=3) if "succeeded" in cursor.text else []
        return None if any(re.match(_SBT_TOTALS, line) for line in following_lines) else cursor.text


def _strip_level(line: str) -> str:
    return re.sub(rf"^{_LEVEL}", "", line)


def _find_scopes(cursor: LineCursor, prefix: str, indent: int) -> list[str]:
    """Return the suite and the scopes that enclose a test at `indent`, or none if the suite's heading is not shown."""
    lines = cursor.peek_lines_before(re.compile(re.escape(prefix) + _SUITE), limit=1000)
    heading = cursor.peek_lines_before(limit=len(lines) + 1)[:1]
    if not heading or not re.match(_SUITE, suite := heading[0].removeprefix(prefix)):
        return []
    scopes: list[str] = []
    following_line = "- "
    for line in (line.removeprefix(prefix) for line in reversed(lines) if line and line.startswith(prefix)):
        opens_scope = re.match(_TEST, following_line) or measure_indent(following_line) > measure_indent(line)
        if opens_scope and measure_indent(line) == indent and not re.match(_TEST, line):
            scopes.insert(0, line.strip())
            indent -= 2
        following_line = line
    # Without sbt's prefix, the tests' own output cannot be told from a scope, unless it precedes the first test.
    return [suite, *(scope for scope in scopes if prefix or not re.search(r"\d\d:\d\d|^[A-Z]{4,5}\b", scope))]


def _parse_scalatest_error(block: list[str]) -> Trace:
    lines = [re.sub(r"^\s*Cause: ", "Caused by: ", line) for line in block]
    message_lines, stack = split_at(lines, r"\s*(?:org\.scalatest\.\S+:$|at )")
    message = join_message(message_lines)
    if not (location := re.search(r" \((\w+\.scala):(\d+)\)$", message, re.MULTILINE)):
        return parse_java_error(lines)
    trace = parse_java_error(stack)
    causes = re.findall(r"(?m)^Caused by: .*", trace.message)
    message = "\n".join([message[: location.start()] + message[location.end() :], *causes])
    return Trace(message=message, causes=trace.causes, frames=trace.frames or (build_frame(location[1], location[2]),))


def _parse_munit_error(lines: list[str]) -> Trace:
    """Parse an exception whose message may start with a source location and the three source lines around it."""
    location = re.search(r"(?<!\S)(\S+\.scala):(\d+) ?", lines[0])
    if not location:
        return parse_java_error(lines)
    first_line = lines[0][: location.start()] + lines[0][location.end() :]
    trace = parse_java_error([first_line, *(line for line in lines[1:] if not re.match(r"\d+:", line))])
    statement = next((line.partition(":")[2] for line in lines if line.startswith(f"{location[2]}:")), "")
    return replace(trace, statement=statement.strip(), frames=(build_frame(location[1], location[2]),))
