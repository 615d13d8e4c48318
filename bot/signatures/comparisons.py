"""The two numbers or timestamps that a failed assertion compared."""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from bot.parsing.lazy_regex import compile_regex

TIMESTAMP_PATTERN = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?"

_MAX_TEXT_LENGTH = 1000
_SECONDS_BY_UNIT = frozendict({"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0})

_VALUE = (
    rf"(?:<\w+>: |\w+\()?[\"'<\[]?(?:({TIMESTAMP_PATTERN})(?: ?(?:Z|UTC|[+-]\d\d:?\d\d))*"
    r"|([-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][+-]?\d{1,2})?(?:[nµum]?s)?)[Lfdn]?)[\"'>\])]?(?![\w:-]|\.\d|, ?-?\d)"
)
_RELATION = r"(?:[<>=!]=?=?|(?:is |was |to |not |should )[a-z ]{1,40}:?)"
_EXPECTED = r"(?:expect(?:ed|ing)|want(?:ed)?|right)(?: [a-z]+){0,3} ?[:=]?\s*(?:[<>]=? ?)?"
_ACTUAL = r"(?:but )?(?:actual|got|received|left|was|found|have)(?: [a-z]+){0,3} ?[:=]?\s*"
_NOUN = r"(?: [a-z]+){0,3}"
_NOT_AN_ORDINAL = r"(?<!attempt )(?<!try )(?<!shard )(?<!step )(?<!worker )(?<!line )"
_EXPECTED_KEYWORDS = ("expect", "want", "right")
# Lowercase substrings of which the message must contain one, and a pattern.
_COMPARISON_FORMATS = [
    (keywords, compile_regex(pattern.replace("VALUE", _VALUE), re.IGNORECASE | re.MULTILINE))
    for keywords, pattern in (
        (_EXPECTED_KEYWORDS, rf"\b{_EXPECTED}VALUE[,;]?\s+{_ACTUAL}VALUE"),
        (_EXPECTED_KEYWORDS, rf"\b{_ACTUAL}VALUE[,;]?\s+{_EXPECTED}VALUE"),
        (("",), rf"(?:^ ?|assert |expected:? |that |actual: )VALUE\s+(?:{_RELATION}|vs)\s+VALUE"),
        (("which is",), r"Which is: VALUE\s+(?:.+\s+Which is: |(?=\S+$))VALUE"),
        (_EXPECTED_KEYWORDS, rf"\b{_EXPECTED}VALUE{_NOUN}[,;:.]?\s+{_ACTUAL}VALUE"),
        (
            (*_EXPECTED_KEYWORDS, "instead of", "should be"),
            rf"(?<![^\s=])VALUE{_NOUN}[,;]? \(?(?:but )?(?:{_EXPECTED}|instead of |should be )VALUE",
        ),
        (("/", " of "), rf"(?<![^\s(]){_NOT_AN_ORDINAL}VALUE(?:/| of | out of )VALUE(?!/)"),
        (("expected",), r"\bExpected\s+VALUE\s+to [a-z ]{1,20}[<>=]{0,2}\s+VALUE"),
        (("expected",), r"\bExpected:[a-z ]{1,40}VALUE\s+but:[a-z ]{0,40}VALUE"),
        (("should have",), r"should have VALUE item\(s\), but has VALUE"),
        (("<", ">", "="), r"(?<!\S)VALUE (?:[<>]=?|[=!]==?) VALUE"),
        (
            ("limit", "budget", "threshold", "max"),
            r"(?<!\S)VALUE[,;]? \(?(?:[a-z]+ ){0,3}(?:limit|budget|threshold|max(?:imum)?)(?: is| of)?[:=]? VALUE",
        ),
    )
]
_INEQUALITY = compile_regex(
    r" [<>]=?\s|less|greater|above|below|at (?:least|most)|\b(?:under|over|more than|fewer|limit)\b"
)
_ARITHMETIC = compile_regex(r"\((-?\d{1,30}(?:\.\d{1,30})?) ([-+]) (-?\d{1,30}(?:\.\d{1,30})?)\)")
_MINUTES = compile_regex(r"\b(\d{1,4})m(\d\d?(?:\.\d{1,9})?)s\b")
_COUNT = compile_regex(r"(?<![^\s=(])\d{1,9}(?![^\s,;).])(?!\.\d| ?(?:ms|s|sec\w*|milli\w*|min\w*)\b)")
_WHOLE_VALUE = compile_regex(_VALUE)


@dataclass(frozen=True, slots=True)
class NumericComparison:
    operands: tuple[float, float]  # In the message's order.
    is_discrete: bool  # The operands are integers or timestamps, so that the sign of the difference is significant.
    is_inequality: bool = False

    @property
    def difference(self) -> float:
        return self.operands[0] - self.operands[1]


def parse_numeric_comparison(message: str) -> NumericComparison | None:
    """Parse the first comparison of two numbers in `message`."""
    text = re.sub(r"[ \t]+", " ", message[:_MAX_TEXT_LENGTH])
    if not re.search(r"\d", text):
        return None
    text = _MINUTES.sub(lambda match: f"{int(match[1]) * 60 + Decimal(match[2])}s", text)
    text = _ARITHMETIC.sub(_evaluate_arithmetic, text)
    has_keyword = text.lower().__contains__
    patterns = (pattern for keywords, pattern in _COMPARISON_FORMATS if any(map(has_keyword, keywords)))
    match = next(filter(None, (pattern.search(text) for pattern in patterns)), None)
    if not match:
        return None
    first, second = filter(None, match.groups())
    return _build_comparison(first, second, bool(_INEQUALITY.search(text)))


def extract_counts(message: str) -> tuple[int, ...]:
    """Return the integers without a unit in the first line of `message`."""
    return tuple(map(int, _COUNT.findall(message.partition("\n")[0][:_MAX_TEXT_LENGTH])))


def compare_values(first: str, second: str) -> NumericComparison | None:
    """Return the comparison of two printed values, if both are numbers or timestamps."""
    first_match, second_match = _WHOLE_VALUE.fullmatch(first), _WHOLE_VALUE.fullmatch(second)
    if not first_match or not second_match:
        return None
    return _build_comparison(first_match[1] or first_match[2], second_match[1] or second_match[2], False)


def _evaluate_arithmetic(match: re.Match[str]) -> str:
    """Evaluate a sum or a difference, which pytest prints in place of its value, as in `assert (end - start) < 1`."""
    first, second = Decimal(match[1]), Decimal(match[3])
    return f"{first + second if match[2] == '+' else first - second:f}"


def _build_comparison(first: str, second: str, is_inequality: bool) -> NumericComparison | None:
    try:
        operands = _parse_operand(first), _parse_operand(second)
    except ValueError:  # An invalid date.
        return None
    is_discrete = all(":" in operand or operand.lstrip("+-").isdigit() for operand in (first, second))
    return NumericComparison(operands, is_discrete, is_inequality)


def _parse_operand(text: str) -> float:
    if ":" in text:
        return datetime.fromisoformat(f"{text}Z").timestamp()
    number = text.rstrip("nµumsNUMS")
    return float(number) * _SECONDS_BY_UNIT.get(text[len(number) :], 1.0)
