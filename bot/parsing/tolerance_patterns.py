"""The formats in which assertion libraries report a tolerance violation.

In a pattern, `{name}` is a number and a space is any whitespace.
"""

import re
from collections.abc import Iterator
from functools import cache

from bot.parsing.lazy_regex import compile_regex

NON_FINITE_PATTERN = compile_regex(r"(?:nan|inf) location mismatch|including [1-9]\d* nan comparisons")

_NUMBER = r"(?<![\d.])[-+]?(?:\d{1,40}(?:\.\d{0,40})?(?:e[-+]?\d{1,3})?|nan\b|inf(?:inity)?\b)"
_MISMATCH_FRACTION = (r"Mismatched elements: {wrong} / {total}", r"mismatch(?::| at least)? {percent}%")
_NUMPY = (
    r"Max absolute difference(?: among violations)?: {absolute}",
    r"Max relative difference(?: among violations)?: {relative}",
    r"ACTUAL: {actual} DESIRED: {expected}",
    *_MISMATCH_FRACTION,
)
_FRACTION = r"(?=-?\d+\.\d|nan|-?inf)"

# A keyword that the message must contain, the pattern of one comparison, then patterns of optional values.
_MESSAGE_FORMATS = (
    (
        "exceeds tolerance",  # MXNet
        r"Error {ratio} exceeds tolerance rtol={rtol}, atol={atol}",
        r"maximum error: ?\([\d,\sL]*\), \w+={actual}, \w+={expected}",
        *_MISMATCH_FRACTION,
    ),
    ("to tolerance", r"Not equal to tolerance rtol={rtol}, atol={atol}", *_NUMPY),
    ("decimals", r"not almost equal to (?P<decimals>\d\d?) decimals", *_NUMPY),
    (
        "allowed",  # torch.testing
        r"absolute difference: {absolute}(?: at index [\d,\s()]{1,60}?)? \(up to {atol} allowed\)",
        r"relative difference: {relative}(?: at index [\d,\s()]{1,60}?)? \(up to {rtol} allowed\)",
        *_MISMATCH_FRACTION,
    ),
    (
        "margin of error",  # older PyTorch
        r"rtol={rtol} and atol={atol}, found {wrong} element\(s\) \(out of {total}\)",
        r"greatest difference was {absolute} \({actual} vs\. {expected}\)",
    ),
    ("±", r"{actual}\)? (?:==|\||Expected:) {expected} ± {atol}", *_MISMATCH_FRACTION),  # pytest.approx
    ("±", r"assert {expected} ± {atol} == {actual}"),
    ("places", r"{actual} != {expected} within (?P<places>\d\d?) places"),  # unittest
    ("delta", r"{actual} != {expected} within {atol} delta"),
    (
        "which exceeds",  # gtest
        r"is {absolute}, which exceeds .{0,200}?, where .{0,200}? evaluates to {actual}, "
        r".{0,200}? evaluates to {expected}, and .{0,200}? evaluates to {atol}",
    ),
    ("difference was", r"between {expected} and {actual} allowed is {atol}, but difference was"),  # testify
    ("close to", r"{actual}f?>? to be close to: <?{expected}f?>? by less than <?{atol}"),  # AssertJ
    ("differed by", r"within <{atol}> of <{expected}> but: <{actual}> differed by"),  # Hamcrest
    ("received difference", r"Expected difference: < {atol} Received difference: {absolute}"),  # Jest
    ("+/-", r"Expected: {expected}[dfm]? \+/- {atol}[dfm]? But was: {actual}"),  # NUnit
    # JUnit and TestNG omit the tolerance, and integers are counts.
    ("but ", rf"expected:? ?[<\[]{_FRACTION}{{expected}}[>\]] but (?:was:|found) ?[<\[]{{actual}}[>\]]"),
)


def extract_tolerance_values(message: str) -> Iterator[dict[str, float]]:
    """Yield the named values of each comparison in `message`."""
    lowercase_message = message.lower()
    for keyword, comparison, *optional_patterns in _MESSAGE_FORMATS:
        if keyword in lowercase_message:
            optional_matches = [
                value_match
                for pattern in optional_patterns
                if (value_match := _compile_pattern(pattern).search(message))
            ]
            for match in _compile_pattern(comparison).finditer(message):
                yield {
                    name: float(text)
                    for value_match in (*optional_matches, match)
                    for name, text in value_match.groupdict().items()
                }


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    with_whitespace = pattern.replace(" ?", r"\s*").replace(" ", r"\s+")
    return re.compile(re.sub(r"\{([a-z]+)\}", lambda name: f"(?P<{name[1]}>{_NUMBER})", with_whitespace), re.IGNORECASE)
