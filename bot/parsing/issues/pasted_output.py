"""Reverting the changes that browsers, CI pages and editors make to pasted output."""

import re
from itertools import pairwise
from textwrap import dedent

from bot.parsing.cleaning import clean_lines, strip_ansi_escapes
from bot.parsing.issues.joined_lines import split_joined_lines
from bot.parsing.logs import parse_log
from bot.parsing.prefixes import infer_line_prefix

_LEADING_LINK = re.compile(r"^[ \t]*\[\d+\]\(https?://\S+\)\n?", re.MULTILINE)
_INNER_LINK = re.compile(
    r"\[(\d*)\]\(https?://\S+?#step:[\d:]+\)"
)  # A copy from Actions links some digits of the text.
_LOST_ESCAPE = re.compile(r"[�␛]?\[\d{1,2}(?:;\d{1,3}){0,4}m(?!s[\])])")
_LINE_NUMBER = re.compile(r"(\d{1,6})(?!\d|[:.)/]| +\|)")
_TABLE_RULE = re.compile(r"\A(.*\n)--(?: \| --)*\n")  # A copy from Buildkite is a table with one row for each line.
_TABLE_CELL = re.compile(r"^ {0,2}\| ?", re.MULTILINE)
_LOG_LEVEL = re.compile(r"^(Error|Warning):(?: {2}|$)", re.MULTILINE)
_PROW_MESSAGE = re.compile(r"\A\{.*?\b(?:failed|timedout|panicked) (\[[A-Z]+\] .*?)\s*\}?\s*\Z", re.DOTALL)
_UNINDENTED_LINE = re.compile(  # Programs print these at the start of a line.
    r"^ +(?:E  |Error:  |\[(?:ERROR|INFO| +FAILED +)\] |Caused by: |Traceback \(|-{70}$|Call log:|goroutine \d"
    r"|=== |FAIL\s|stack: |Value of: |Expected equality|assertion )",
    re.MULTILINE,
)
_INDENTS = (("E ", "E   "), ("> ", ">   "), ('File "', '  File "'), ("at ", "\tat "), ("^", "    ^"), ("~", "    ~"))
_GO_LOG_ENTRY = re.compile(r"\w+(?:_test\.go:\d+:(?: |$)|\.go:\d+:$)")


def normalize_pasted_output(pasted: str) -> list[str]:
    """Return the lines of `pasted` as its program printed them."""
    text = _INNER_LINK.sub(r"\1", _LEADING_LINK.sub("", _LOST_ESCAPE.sub("", pasted)))
    text = "\n".join(clean_lines(_strip_prefix(_strip_line_numbers(_strip_table(text.strip("\n")))))).strip("\n")
    if "\n" not in text:  # Some runners do print a test and its error on one line.
        split_text = split_joined_lines(text)
        text = split_text if _has_test_error(split_text) or not _has_test_error(text) else text
    text = _dedent_selection(text)
    if ("Error:  " in text or "Warning:  " in text) and "Error Trace:" not in text:  # That is testify's field.
        text = _LOG_LEVEL.sub(lambda level: f"[{level[1].upper()}] ", text)
    lines = _remove_double_spacing(_PROW_MESSAGE.sub(r"\1", text).split("\n"))
    return lines if any(line.startswith(("  ", "\t", "E  ")) for line in lines) else _restore_indentation(lines)


def _has_test_error(text: str) -> bool:
    return any(failure.test and failure.message for failure in parse_log([text.encode()]).failures)


def _strip_table(text: str) -> str:
    text = _TABLE_RULE.sub(r"\1", text)
    return _TABLE_CELL.sub("", text) if len(_TABLE_CELL.findall(text)) * 2 >= text.count("\n") else text


def _strip_line_numbers(text: str) -> str:
    """Remove a CI page's consecutive line numbers, which are on lines of their own or directly before the text."""
    lines = text.split("\n")
    numbers = [int(match[1]) for match in map(_LINE_NUMBER.match, lines) if match]
    consecutive_count = sum(second == first + 1 for first, second in pairwise(numbers))
    if not consecutive_count or 4 * (consecutive_count + 1) < len(lines):
        return text
    expected, stripped_lines = numbers[0], []
    for line in lines:
        if line.startswith(number := str(expected)):
            stripped_lines += [line.removeprefix(number)] if line.rstrip() != number else []
            expected += 1
        else:
            stripped_lines.append(line)
    return "\n".join(stripped_lines)


def _strip_prefix(text: str) -> str:
    """Remove the prefix of all lines. A selection often starts after the first line's."""
    data = strip_ansi_escapes(text.encode(errors="replace"))
    lines = data.decode(errors="replace").split("\n")[:200]
    prefix = infer_line_prefix(lines, keep_label=False) or infer_line_prefix(lines[1:], keep_label=False)
    return prefix.strip_from(data).decode(errors="replace") if prefix else text


def _dedent_selection(text: str) -> str:
    """Remove the common indentation, which the first line lacks if the selection started at its text."""
    first_line, _, rest = text.partition("\n")
    is_first_line_cut = first_line[:1].strip() and _UNINDENTED_LINE.search(rest)
    return f"{first_line}\n{dedent(rest)}" if is_first_line_cut else dedent(text)


def _remove_double_spacing(lines: list[str]) -> list[str]:
    """Remove the blank line after each line, if no two non-blank `lines` are adjacent."""
    if len(lines) < 5 or any(line and next_line for line, next_line in pairwise(lines)):
        return lines
    return re.sub(r"\n+", lambda gap: "\n" if len(gap[0]) < 3 else "\n\n", "\n".join(lines)).split("\n")


def _restore_indentation(lines: list[str]) -> list[str]:
    """Restore the indentation that the trace parsers depend on."""
    if any(map(_GO_LOG_ENTRY.match, lines)):
        return [_get_go_indent(line) + line for line in lines]
    restored: list[str] = []
    for line in lines:
        is_source = restored and restored[-1].startswith('  File "') and not re.match(r'File "|[\w.]+(?::|$)', line)
        indented_line = next((new + line[len(old) :] for old, new in _INDENTS if line.startswith(old)), line)
        restored.append(f"    {line}" if is_source else indented_line)
    return restored


def _get_go_indent(line: str) -> str:
    if _GO_LOG_ENTRY.match(line):
        return "    "
    return "" if re.match(r"(?:---|===) [A-Z]|FAIL|ok\s|panic: |exit status|$", line) else "        \t"
