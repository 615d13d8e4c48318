"""A repository's own patterns for flakes and infrastructure errors."""

from typing import Annotated, Literal

import re2
from pydantic import Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from config.repository.fields import SettingsSection, SingleLineText

_RE2_OPTIONS = re2.Options()
_RE2_OPTIONS.log_errors = False
# Lines that any failed log may hold. A pattern that matches one would excuse real failures.
GENERIC_LOG_LINES = ("", "AssertionError", "Error: failed", "FAILED", "Process completed with exit code 1.")


class CustomPattern(SettingsSection):
    name: Annotated[SingleLineText, Field(max_length=60)]
    kind: Literal["flaky", "infrastructure"]
    match: Annotated[SingleLineText, Field(max_length=500)]
    example: str
    test: SingleLineText = "*"

    def matches_text(self, text: str) -> bool:
        return _matches_any_line(self.match, text)

    @field_validator("match")
    @classmethod
    def _check_specificity(cls, match: str) -> str:
        try:
            too_broad = any(_matches_any_line(match, line) for line in GENERIC_LOG_LINES)
        except re2.error:
            raise PydanticCustomError("pattern_syntax", "not RE2") from None
        if too_broad:
            raise PydanticCustomError("pattern_too_broad", "matches any failure")
        return match

    @field_validator("example")
    @classmethod
    def _check_example(cls, example: str, info: ValidationInfo) -> str:
        if "match" in info.data and not _matches_any_line(info.data["match"], example):
            raise PydanticCustomError("example_unmatched", "not matched")
        return example


def _matches_any_line(pattern: str, text: str) -> bool:
    compiled = re2.compile(pattern, _RE2_OPTIONS)
    return any(compiled.search(line) for line in text.splitlines() or [""])
