"""Aligns text in which CI replaced secrets by `***` with the same text from a report or the gate, where it did not."""

import re
from collections.abc import Iterator
from functools import lru_cache

import re2

from bot.domain.failure import ErrorDetail, Failure, rewrite_failure_text
from bot.parsing.lazy_regex import compile_regex

_MASK = compile_regex(r"\*{3,}")  # Actions writes three asterisks, Jenkins four.
_NAME_SEPARATOR = compile_regex(r"::| [›>] |\.(?=\w+(?:/|$))")
_NUMBER = compile_regex(r"\d+")
_SINGLE_TOKEN = r"((?:(?i:bearer|basic) )?\S+?)"
_ANY_TEXT = r"(.+?)"
_ABSENT_VALUES = {"None", "null", "<nil>", "undefined"}
_MIN_VALUE_LENGTH = 4
_MAX_MASKED_LINES = 10


def has_mask(failure: Failure) -> bool:
    """Return whether CI may have masked a secret in the text of `failure`."""
    return any("***" in text for text in (failure.test or "", failure.excerpt, *_join_error_texts(failure)))


def may_hold_secrets(failure: Failure) -> bool:
    """Return whether `failure` may show a value that CI would mask in a log."""
    return failure.private and (failure.logged is None or has_mask(failure.logged))


def get_test_title(test: str) -> str:
    """Return the last part of the name `test`, with its parameters. Sources spell the outer parts differently."""
    name, *parameters = re.split(r"([\[(])", test, maxsplit=1)
    return _NAME_SEPARATOR.split(name)[-1] + "".join(parameters)


def find_masked_values(masked: Failure, unmasked: Failure, *, is_same_job: bool) -> dict[str, str]:
    """Map each value in `unmasked` to the mask that stands in its position in `masked`.

    Unless `is_same_job`, a mask stands for one token, and only in a line that has other words. A wider wildcard could
    make a different error match a known one.
    """
    title, name = get_test_title(masked.test or ""), unmasked.test or ""
    unmasked_title = name[max(0, name.rfind(title.partition("***")[0])) :]
    text_pairs = (*zip(_join_error_texts(masked), _join_error_texts(unmasked), strict=True), (title, unmasked_title))
    return {value: mask for pair in text_pairs for value, mask in _align_lines(*pair, is_same_job)}


def mask_values(failure: Failure, values: dict[str, str]) -> Failure:
    """Replace each key of `values` with its mask throughout `failure`."""
    if not values:
        return failure

    def mask_text(text: str) -> str:
        for value in sorted(values, key=len, reverse=True):
            text = text.replace(value, values[value])
        return text

    return rewrite_failure_text(failure, mask_text)


def _join_error_texts(failure: Failure) -> tuple[str, str]:
    """Return the messages and the statements of all errors in `failure`."""
    errors: tuple[Failure | ErrorDetail, ...] = (failure, *failure.details)
    return "\n".join(error.message for error in errors), "\n".join(error.statement for error in errors)


def _align_lines(masked_text: str, text: str, is_same_job: bool) -> Iterator[tuple[str, str]]:
    masked_lines = [line.strip() for line in masked_text.split("\n") if "***" in line and re.search(r"\w", line)]
    for masked_line in masked_lines[:_MAX_MASKED_LINES]:
        if masked_line in text:  # The asterisks are part of the output.
            continue
        if match := _compile_line_pattern(masked_line, is_same_job).search(text):
            for value, mask in zip(match.groups(), _MASK.findall(masked_line), strict=True):
                if len(value) >= _MIN_VALUE_LENGTH and value not in _ABSENT_VALUES and value != mask:
                    yield value, mask


@lru_cache(maxsize=256)
def _compile_line_pattern(masked_line: str, is_same_job: bool) -> re2._Regexp:
    """Compile a pattern that captures the value of each mask in `masked_line`, whatever numbers the line has."""
    literals = (r"\d+".join(map(re2.escape, _NUMBER.split(part))) for part in _MASK.split(masked_line))
    body = (_ANY_TEXT if is_same_job else _SINGLE_TOKEN).join(literals)
    return re2.compile(rf"(?m)^[ \t]*{body}[ \t]*$")
