"""Pest and Laravel's `artisan test`, which both print through Collision."""

import re
from dataclasses import replace

from bot.parsing.cursor import LineCursor
from bot.parsing.log_parser import on_line
from bot.parsing.runners.blocks import BlockParser, build_frame, consume_block, join_message, split_at
from bot.parsing.state import ParseState
from bot.parsing.traces.trace import Trace

# Since Pest 2, the heading ends with the class of an exception.
_HEADING = r"\s*(?:FAILED +|• )([A-Z][\w\\]*…?) > (.*?\S)(?:  ++([\w\\]+))?$"
_SUMMARY = r"\s*Tests: +(?:\d+ [a-z]+(?<!total),? ?)+(?:\(\d+ assertions?\))?$"
_FRAME = r"\s*(?:at|\d+) +(\S+\.php):(\d+)$"
_VENDOR_PATH = r"(?:^|[/\\])vendor[/\\]"


class PestParser(BlockParser):
    name = "pest"
    fail_fast_pattern = r"(pest|artisan test) (.* )?--(bail|stop-on-)"
    summary_patterns = ((r"Tests: +\d+ [a-z]", _SUMMARY),)
    interrupted_summary_pattern = r"\d pending"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._class_names: set[str] = set()
        self._titles: set[str] = set()

    @on_line(r"FAIL  [A-Z]", r"\s*FAIL +([\w\\]+)$")
    def record_class_name(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._class_names.add(match[1])

    @on_line(r"⨯ ", r"\s*⨯ (.*?\S)(?: ++[\d.]+s)?$")
    def record_title(self, match: re.Match[str], cursor: LineCursor) -> None:
        self._titles.add(match[1])

    @on_line(r"(FAILED +|• )[A-Z]\S* > ", _HEADING)
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        if "\\" not in match[1] and not match[1].endswith(("Test", "…")):
            return
        block = consume_block(cursor, rf"\s*─{{10}}|{_HEADING}|{_SUMMARY}")
        test = f"{_expand_name(match[1], self._class_names)} > {_expand_name(match[2], self._titles)}"
        trace = _parse_error(block)
        file = next((frame.path for frame in trace.frames if frame.path.endswith("Test.php")), None)
        self.add_error(
            test, replace(trace, error_type=match[3] or trace.error_type), [cursor.text, *block], cursor, file
        )


def _expand_name(name: str, full_names: set[str]) -> str:
    """Return the one of `full_names` that `name` abbreviates. Collision truncates headings to the terminal's width."""
    candidates = [full for full in full_names if full.startswith(name[:-1])] if name.endswith("…") else []
    return candidates[0] if len(candidates) == 1 else name


def _parse_error(block: list[str]) -> Trace:
    message_lines, stack = split_at(block, _FRAME)
    message = join_message(message_lines)
    # Pest 1 prints the class of an exception on a line of its own.
    error_type, message = re.findall(r"(?s)(?:([\w\\]*(?:Exception|Error))\n)?(.*)", message)[0]
    locations = dict.fromkeys(match.group(1, 2) for line in stack if (match := re.match(_FRAME, line)))
    frames = tuple(build_frame(path, line) for path, line in reversed(locations) if not re.search(_VENDOR_PATH, path))
    statement = next((line.partition("▕")[2].strip() for line in stack if "➜" in line), "")
    is_library_statement = re.search(_VENDOR_PATH, "".join(stack[:1]).strip().removeprefix("at "))
    return Trace(error_type, message, "" if is_library_statement else statement, frames)
