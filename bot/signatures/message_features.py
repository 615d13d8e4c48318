"""The parts of an error message that distinguish it from other errors."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from itertools import takewhile

from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_lines import is_logger_line
from bot.signatures.differences import find_diff_start
from bot.signatures.masking import mask_variable_text

_MAX_SIGNIFICANT_LINES = 8
_MAX_AGGREGATE_LINES = 50
_MAX_LINE_LENGTH = 1000
_MAX_NORMALIZED_LENGTH = 300
_TRUNCATED_VALUE_TAIL_WORDS = 5

# Lines that only list values: pytest's explanations, and NumPy's and PyTorch's measurements.
_VALUE_LINE = compile_regex(
    r"[-+?] |[-+?]$|[\[(]?[-\d\s.,e+\[\]()^]*$|(?:x|y|ACTUAL|DESIRED): |\[[\d, ]+\]: |Mismatch|\(mismatch|Max \w+ diff"
    r"|Greatest \w+ diff|First \d+ mismatch|(?:Absolute|Relative) difference|Obtained: |[-\d\s.,e+\[\]]+dtype="
)
# The first line of an explanation or a dump that continues to the end of the message.
_DETAIL_HEADING = compile_regex(
    r"Full diff|Use -v|At index \d|(?:Left|Right) contains|Omitting \d|Differing (?:items|attributes)|Common items"
    r"|Extra items|First differing|\.\.\.Full output|Diff is \d|(?:Falsifying|Failing) (?:example|test case)|Diff:$"
    r"|Matching attributes|First has \d|Skipping \d+ identical"
    r'|".*" .*prio=\d|goroutine \d+ \[|Full thread dump'
)
# The heading of a list of errors: JUnit's `assertAll`, soft assertions, and their equivalents.
_AGGREGATE_HEADING = compile_regex(
    r"\(\d+ failures?\)$|^Multiple failures|^The following (?:\d+ )?assert|^Got \d+ failures?|^\d+ errors? occurred"
)
_CAUSE = compile_regex(r"(?:Caused by:|-{3,4}>?(?= [\w.]+Exception)|(?=[\w.]+(?:Error|Exception)(?:: |$))) ?(.+)")
_WHERE_LINE = compile_regex(r"\+ (?:where|and) ")
_ERROR_NAME = compile_regex(r"(?:\b|(?<=\\n))[A-Z]\w*(?:Error|Exception)\b")
_ERROR_KEYWORD = compile_regex(
    r"\b(?:nan|inf(?:inity)?)\b(?!=)|\b(?:shape|dtype)(?=s?\b[^=\n]{0,80}(?:mismatch|not match|differ))", re.IGNORECASE
)
_STATUS_LIKE_NUMBER = compile_regex(r"(?<![\w.#/-])(?<![\w\]]:)[1-5]\d\d(?![\w.]\d|\w| ?(?:ms|sec|bytes))")
_HTTP_STATUSES = frozenset(str(status.value) for status in HTTPStatus)
_HTTP_KEYWORD = compile_regex(r"status|http|\bcode\b|\bresp|(?:server|client) error|\bres\b", re.IGNORECASE)


def split_message(message: str) -> tuple[list[str], str]:
    """Return the non-blank lines of `message` up to a dump of logs or metrics, and the root cause that it names.

    The cause is a `Caused by:` line, or the last line of a quoted traceback.
    """
    lines = [" ".join(line[:_MAX_LINE_LENGTH].split()) for line in message.split("\n") if line.strip()]
    explicit_causes = [line.removeprefix("Caused by:").strip() for line in lines if line.startswith("Caused by: ")]
    lines = [line for line in lines if not line.startswith("Caused by: ")]
    lines = [*lines[:1], *takewhile(lambda line: not is_logger_line(line), lines[1:])]
    causes = explicit_causes or [match[1] for line in lines[1:] if (match := _CAUSE.match(line))]
    return lines, "".join(causes[-1:])


def select_significant_lines(lines: Sequence[str]) -> list[str]:
    """Return the first of a message's `lines` that neither list values nor belong to a diff.

    A list of errors is returned whole. Unless its heading counts them, it is joined, so that no longer list matches.
    """
    if lines and _AGGREGATE_HEADING.search(lines[0]):
        errors = list(lines[:_MAX_AGGREGATE_LINES])
        return errors if errors[0].endswith(" failures)") else ["\n".join(errors)]
    diff_start = find_diff_start(lines)
    candidates = takewhile(lambda line: not _DETAIL_HEADING.match(line), lines[1:diff_start])
    if diff_start < len(lines):  # A diff without a heading starts with context lines.
        candidates = takewhile(lambda line: not line.endswith(("[", "{", "(", ",")), candidates)
    call_log = [line for line in lines[diff_start:] if line.startswith("Call log: ")]
    significant_lines = [*lines[:1], *(line for line in candidates if not _VALUE_LINE.match(line)), *call_log]
    return significant_lines[:_MAX_SIGNIFICANT_LINES]


def normalize_line(line: str) -> str:
    """Mask and then truncate `line`. In the other order, the cut would move with the length of a number."""
    return "\n".join(mask_variable_text(part)[:_MAX_NORMALIZED_LENGTH] for part in line.split("\n"))


def extract_where_lines(lines: Sequence[str]) -> tuple[str, ...]:
    """Return pytest's explanations of an assertion's operands, without the contents of lists.

    Of a truncated one, only the error names and the end are stable.
    """
    explanations = []
    for line in filter(_WHERE_LINE.match, lines[: 2 * _MAX_SIGNIFICANT_LINES]):
        masked = re.sub(r"\[[^\[\]]*\]", "[]", mask_variable_text(line.replace("\\n", " ")))
        if "..." in line:
            tail = re.findall(r"[A-Za-z]+", masked.rpartition("...")[2])[1:][-_TRUNCATED_VALUE_TAIL_WORDS:]
            masked = " ".join([*_ERROR_NAME.findall(line)[-1:], *tail])
        explanations.append(masked)
    return tuple(explanations)


def extract_error_keywords(text: str) -> frozenset[str]:
    """Return the words in `text` which show that a result is invalid rather than imprecise."""
    return frozenset(keyword.lower() for keyword in _ERROR_KEYWORD.findall(text))


def extract_http_statuses(line: str) -> tuple[str, ...]:
    """Return the numbers in `line` that may be HTTP statuses."""
    return tuple(number for number in _STATUS_LIKE_NUMBER.findall(line) if number in _HTTP_STATUSES)


def is_http_related(statement: str, lines: Sequence[str]) -> bool:
    text = " ".join(lines)
    statuses = extract_http_statuses(text) if "200" in text else ()
    return bool(_HTTP_KEYWORD.search(f"{statement} {text}")) or ("200" in statuses and max(statuses) >= "400")
