"""`dart test` and `flutter test`, with the compact, expanded and github reporters."""

import re

from bot.domain.failure import FailureKind, Frame
from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, build_frame, consume_block, join_message, split_at, split_blocks
from bot.parsing.traces.trace import Trace, split_error_type

_PROGRESS = r"\d+:\d\d \+\d+(?: ~\d+)?(?: -\d+)?: "
_GITHUB_SUMMARY = r"(?:::error::|Error: |🎉 )?\d+ tests? passed(?:, \d+ failed)?(?:, \d+ skipped)?\.$"
_BLOCK_END = rf"{_PROGRESS}|(?:::group::)?[✅❌❎] |::endgroup::|{_GITHUB_SUMMARY}|\s*To run this test again"
_FRAME_PATTERNS = (  # the VM's format, and that of package:stack_trace
    r"\s*#\d+ +(?P<function>.+) \((?:file://)?(?P<path>\S+?)(?::(?P<line>\d+))?(?::\d+)?\)$",
    r"\s*(?P<path>\S+\.dart|(?:package|dart):\S+)(?: (?P<line>\d+)(?::\d+)?)? ++(?P<function>[\w$<][^:]*)$",
)
_FRAMEWORK = r"dart:|package:(?:flutter\w*|test\w*|matcher|stack_trace|stream_channel|fake_async|clock|mock\w+)\b"
_FLUTTER_HEADING = r"\s*══╡ EXCEPTION CAUGHT BY "
_BOILERPLATE = (
    r"\s*(?:={5} asynchronous gap|<asynchronous suspension>|Test failed\. See exception logs|The test description was:)"
)


class DartParser(BlockParser):
    name = "dart"
    fail_fast_pattern = r"(dart|flutter) test .*--fail-fast"
    summary_patterns = (
        (r"\d: (Some tests failed\.|All (other )?tests passed!)", _PROGRESS),
        (r"\d tests? passed(, \d+ \w+)*\.\s*$", _GITHUB_SUMMARY),
    )
    failure_count_pattern = r" -(\d+):|(\d+) failed"
    test_count_pattern = r" [+-](\d+)|(\d+) (?:tests? passed|failed)"
    interrupting_error_pattern = r"\(setUpAll\)$| - did not complete$"

    @on_line(r" \[E\]\s*$", rf"{_PROGRESS}(.+) \[E\]$")
    @on_line(r"❌ .* \(failed", r"(?:::group::)?❌ (.+) \(failed(?: after test completion)?\)$")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        block = consume_block(cursor, _BLOCK_END)
        if "See exception logs above" in "".join(block[:1]):
            block = _find_flutter_output(cursor) + block
        block, retry = split_at(block, r"\s*Retry: ")
        trace, lines = _parse_error(block), [cursor.text, *block]
        title = re.sub(r"^\[[\w, ]+\] ", "", match[1])  # the platform
        if unloadable := re.fullmatch(r"loading (\S+\.dart)", title):
            kind = FailureKind.BUILD if re.search(r"\.dart:\d+:\d+: Error", trace.message) else None
            self.add_error(None, trace, lines, cursor, unloadable[1], kind)
            return
        file, test = re.findall(r"(?:(\S+\.dart): )?(.*)", title)[0]
        failure = trace.build_failure(test, lines, cursor.line_number, file or None)
        if retry and cursor.text.endswith("[E]"):
            self.add_retried_attempt(failure)
        else:
            self.add_parsed_error(failure)


def _find_flutter_output(cursor: LineCursor) -> list[str]:
    """Return the exception reports that Flutter printed since the previous progress line."""
    return split_at(cursor.peek_lines_before(re.compile(_PROGRESS), limit=1000), _FLUTTER_HEADING)[1]


def _parse_error(block: list[str]) -> Trace:
    frames = [frame for line in block if (frame := _parse_frame(line)) and not re.match(_FRAMEWORK, frame.path)]
    if reports := split_blocks(block, _FLUTTER_HEADING):
        end_pattern = r"\s*(?:When the exception was thrown|The relevant error-causing|The test description|═{20})"
        block = [line for report in reports for line in split_at(report[1:], end_pattern)[0]]
    message = join_message(line for line in block if not _parse_frame(line) and not re.match(_BOILERPLATE, line))
    message = re.sub(r"^The following (\w+) was thrown [^:]*:\n", r"\1: ", message).removeprefix("TestFailure: ")
    return Trace(*split_error_type(message), frames=tuple(reversed(frames)))


def _parse_frame(line: str) -> Frame | None:
    match = next(filter(None, (re.match(pattern, line) for pattern in _FRAME_PATTERNS)), None)
    return build_frame(match["path"], match["line"], match["function"].partition(".<")[0]) if match else None
