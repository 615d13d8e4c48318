"""The difference between the two collections or objects that a failed assertion compared.

Each side is reduced to a multiset of (field, value) items. What remains after subtracting one from the other is the
same for every permutation of a list, and differs between a missing item, an extra item and each wrong field.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise, takewhile

from bot.parsing.lazy_regex import compile_regex
from bot.signatures.comparisons import TIMESTAMP_PATTERN, NumericComparison, compare_values
from bot.signatures.masking import mask_variable_text
from bot.signatures.numbers import are_field_values_similar

_MAX_ITEM_COUNT_GROWTH = 10
_MAX_SEPARATOR_LENGTH = 80

_DIFF_HEADING = compile_regex(
    r"[-+]{1,3} ?(?:Expected|Received|Actual|Snapshot|expected|actual)\b(?![\"':=])|@@ |(?:Full d|D)iff(?::|$)"
)
_DIFF_LINE = compile_regex(r"[-+](?: (?!where |and )|$)")
_TRUNCATION_NOTICE = compile_regex(r"\.\.\.Full output truncated|Diff is \d+ characters long")
_STRING = r"""(?<!\w)[bu]?(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_ITEM = compile_regex(
    rf"""(?P<value>{_STRING}|{TIMESTAMP_PATTERN}Z?|-?\d[\w.:+-]*(?<![.:])|\w[\w.-]*(?<!\.)|\[\]|\{{\}})
    (?P<is_field>[ ]?(?:=>|[:=](?![:=/])))?""",
    re.VERBOSE,
)
_BRACKET = compile_regex(r"[\[\](){}]")
# Type names and remarks, whose brackets enclose no value.
_ANNOTATION = compile_regex(r"(?:map)?\[\w*\](?=[\w*\[])|interface ?\{\}|\((?:len=\d+|[a-z]+(?: [a-z]+)+)\)")
_OPERAND_SEPARATOR = compile_regex(
    r"[=!]==?|\b(?:want(?:ed)?|expected|but|got|actual|received|right|vs|equals?|exactly|identical|which is"
    r"|to (?:be|eq))\b",
    re.IGNORECASE,
)
_ELEMENT_COUNTS = compile_regex(r"First has (\d{1,9}), Second has (\d{1,9}): (.*)")
_PYTEST_SURPLUS = compile_regex(r"(Left|Right) contains|Extra items in the (left|right) set")


class DifferenceSource(Enum):
    DIFF = auto()  # Lines that start with `-` or `+`.
    OPERANDS = auto()  # The two values, printed in full.
    SUMMARY = auto()  # A list of the differing items.
    FIRST_MISMATCH = auto()  # pytest's first differing index, if there is no diff and no operands.


@dataclass(frozen=True, slots=True)
class Difference:
    items: frozenset[tuple[int, str, str]]  # The side's index, the field and the masked value. Empty for a permutation.
    item_count: int
    comparisons: frozendict[str, NumericComparison]  # By field, where each side has one number.


type Differences = frozendict[DifferenceSource, Difference]


def extract_differences(lines: Sequence[str]) -> Differences:
    """Return the difference according to each part of the message `lines` that shows it in full."""
    start = find_diff_start(lines)
    sides_by_source = {
        DifferenceSource.DIFF: _split_diff(lines[start:]),
        DifferenceSource.OPERANDS: _extract_operands("\n".join(lines[:start])),
        DifferenceSource.SUMMARY: _split_summary(lines[1:start]),
    }
    if not sides_by_source[DifferenceSource.DIFF] and not sides_by_source[DifferenceSource.OPERANDS]:
        mismatches = (line.partition("diff: ")[2].partition(" != ") for line in lines if line.startswith("At index "))
        sides_by_source[DifferenceSource.FIRST_MISMATCH] = next((parts[::2] for parts in mismatches), None)
    return frozendict({source: _subtract_sides(*sides) for source, sides in sides_by_source.items() if sides})


def are_differences_similar(known: Difference, observed: Difference) -> bool:
    common_fields = known.comparisons.keys() & observed.comparisons.keys()
    return (
        known.items == observed.items
        and observed.item_count <= known.item_count * _MAX_ITEM_COUNT_GROWTH
        and all(are_field_values_similar(known.comparisons[name], observed.comparisons[name]) for name in common_fields)
    )


def find_diff_start(lines: Sequence[str]) -> int:
    """Return the index of the first line of the diff in `lines`, or else their count."""
    starts = (index for index, line in enumerate(lines) if _DIFF_HEADING.match(line) or _DIFF_LINE.match(line))
    return next(filter(None, starts), len(lines))


def remove_operands(text: str) -> str:
    """Remove the two compared collections or objects from `text`."""
    if not (spans := _find_operand_spans(text)):
        return text
    first, second = spans
    return text[: first.start] + text[first.stop : second.start] + text[second.stop :]


def _split_diff(lines: Sequence[str]) -> tuple[str, str] | None:
    if any(map(_TRUNCATION_NOTICE.match, lines)):
        return None
    changed_lines = [line for line in lines if not _DIFF_HEADING.match(line) and not line.startswith("---")]
    removed, added = (
        "\n".join(line[1:] for line in changed_lines if line[0] == sign and not line.startswith(("+ where", "+ and")))
        for sign in "-+"
    )
    return (removed, added) if removed or added else None


def _extract_operands(text: str) -> tuple[str, str] | None:
    if not (spans := _find_operand_spans(text)):
        return None
    first, second = (text[span].replace('\\"', '"') for span in spans)
    return None if re.search(r"\.\.\.|…|\[\d+ chars\]", first + second) else (first, second)


def _find_operand_spans(text: str) -> tuple[slice, slice] | None:
    """Find two consecutive bracketed values that a comparison operator or phrase separates."""
    text = _ANNOTATION.sub(lambda match: " " * len(match[0]), text.partition("\n+ where")[0])
    for first, second in pairwise(_iterate_bracketed_spans(text)):
        separator = text[first.stop : second.start]
        if (
            text[first.start] == text[second.start]
            and len(separator) <= _MAX_SEPARATOR_LENGTH
            and _OPERAND_SEPARATOR.search(separator)
            and re.search(r"[,:= ]", text[first] + text[second])
        ):
            return first, second
    return None


def _iterate_bracketed_spans(text: str) -> Iterator[slice]:
    depth = start = 0
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in "[({":
            start, depth = start if depth else bracket.start(), depth + 1
        elif depth and not (depth := depth - 1):
            yield slice(start, bracket.end())


def _split_summary(lines: Sequence[str]) -> tuple[str, str] | None:
    """Return the items that pytest or `assertCountEqual` lists for each side, if it explains the comparison."""
    left, right = [], []
    for index, line in enumerate(lines):
        if " != " in line and (line.startswith("{") or "Drill down" in "".join(lines[index - 1 : index])):
            left_item, _, right_item = line.partition(" != ")
            left.append(left_item)
            right.append(right_item if line.startswith("{") else f"{line.partition(':')[0]}: {right_item}")
        elif surplus := _PYTEST_SURPLUS.match(line):
            items = takewhile(lambda item: not re.match(r"[A-Z]\w* [a-z-]|\+ |\.\.\.", item), lines[index + 1 :])
            (left if (surplus[1] or surplus[2]).lower() == "left" else right).extend(["surplus", *items])
        elif counts := _ELEMENT_COUNTS.match(line):
            (left if int(counts[1]) > int(counts[2]) else right).append(counts[3])
    is_explained = left or right or any(line.startswith("At index ") for line in lines)
    return ("\n".join(left), "\n".join(right)) if is_explained else None


def _subtract_sides(first: str, second: str) -> Difference:
    first_items, second_items = _split_items(first), _split_items(second)
    if _is_positional(first) and len(first_items) == len(second_items) and sorted(first_items) != sorted(second_items):
        first_items, second_items = (
            [(field or str(index), value) for index, (field, value) in enumerate(items)]
            for items in (first_items, second_items)
        )
    first_counts, second_counts = Counter(first_items), Counter(second_items)
    surpluses = list((first_counts - second_counts).elements()), list((second_counts - first_counts).elements())
    first_values, second_values = map(_get_single_values, surpluses)
    is_scalar = len(first_items) == len(second_items) == 1 and "," not in first + second
    comparisons = {
        field: comparison
        for field in first_values.keys() & second_values.keys()
        if (field or is_scalar) and (comparison := compare_values(first_values[field], second_values[field]))
    }
    items = {(side, field, mask_variable_text(value)) for side in (0, 1) for field, value in set(surpluses[side])}
    return Difference(frozenset(items), sum(map(len, surpluses)), frozendict(comparisons))


def _split_items(text: str) -> list[tuple[str, str]]:
    """Split `text` into values, each with the name of the last field before it on its line."""
    items = []
    for line in text.split("\n"):
        field = ""
        for match in _ITEM.finditer(line):
            if not match["is_field"]:
                items.append((field, match["value"]))
            else:
                field = "" if match["value"].isdigit() else mask_variable_text(match["value"].strip("\"'"))
    return items


def _is_positional(text: str) -> bool:
    """Return whether `text` is a tuple or a Go struct, whose fields have only a position."""
    return text.startswith("(") or (text.startswith("{") and "," not in text)


def _get_single_values(items: list[tuple[str, str]]) -> dict[str, str]:
    field_counts = Counter(field for field, _ in items)
    return {field: value for field, value in items if field_counts[field] == 1}
