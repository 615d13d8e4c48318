"""Validation errors of a settings file, each with its line and a fix."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

MAX_VALIDATION_ERRORS = 20
FIXES_BY_ERROR_TYPE = {
    "bool_parsing": "Use true or false.",
    "bool_type": "Use true or false.",
    "int_parsing": "Use a whole number.",
    "int_type": "Use a whole number.",
    "greater_than_equal": "Use {ge} or more.",
    "less_than_equal": "Use {le} or less.",
    "tuple_type": "Write a list, such as [one, two].",
    "string_type": "Write text, in quotes if it holds a colon or starts with a bracket.",
    "string_too_short": "Fill it in or remove it.",
    "string_too_long": "Use at most {max_length} characters.",
    "string_pattern_mismatch": "Keep it on one line.",
    "pattern_syntax": "Write a regular expression in RE2's syntax, which has no look-around or back-references.",
    "pattern_too_broad": "Make it more specific: as it is, it would excuse real failures.",
    "example_unmatched": "Paste a line of real output that `match` finds.",
}

type KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True, order=True)
class SettingsValidationError:
    line: int
    problem: str  # may quote the file, so it is untrusted text
    fix: str

    def __str__(self) -> str:
        return f"Line {self.line}: {self.problem} {self.fix}"


class InvalidSettingsError(Exception):
    def __init__(self, *errors: SettingsValidationError) -> None:
        self.errors = sorted(set(errors))[:MAX_VALIDATION_ERRORS]
        super().__init__(*self.errors)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


def quote_settings_text(text: str) -> str:
    """Return the start of `text` as a code span that it cannot break out of."""
    printable = "".join(char if char.isprintable() and char != "`" else " " for char in text[:60]).strip()
    return f"`{printable}{'…' if len(text) > 60 else ''}`" if printable else "empty"


def convert_pydantic_error(error: ErrorDetails, line: int, schema: type[BaseModel]) -> SettingsValidationError:
    keys = tuple(part for part in error["loc"] if isinstance(part, str))
    name = quote_settings_text(".".join(keys)) if keys else "The file"
    if error["type"] == "extra_forbidden":
        return SettingsValidationError(line, f"{name} is not a setting.", _suggest_key_fix(keys, schema))
    problem = f"{name} cannot be {_describe_value(error['input'])}."
    if error["type"] == "literal_error":
        choices = re.findall("'([^']*)'", error["ctx"]["expected"])
        return SettingsValidationError(
            line, problem, _suggest_nearest(str(error["input"]), choices) or _list_choices(choices)
        )
    if error["type"] == "model_type":
        section_keys = [path[-1] for path, _ in _iterate_keys(schema) if path[:-1] == keys]
        form = "Write `key: value` lines, with a space after each colon."
        return SettingsValidationError(line, problem, f"{form} {_list_choices(section_keys)}")
    fix = FIXES_BY_ERROR_TYPE.get(error["type"])
    return SettingsValidationError(line, problem, fix.format(**error.get("ctx", {})) if fix else f"{error['msg']}.")


def _describe_value(value: object) -> str:
    if isinstance(value, str):
        return quote_settings_text(value)
    return "empty" if value is None else "a list" if isinstance(value, list) else "a group of keys"


def _iterate_keys(schema: type[BaseModel], section: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the path and the type of every key of `schema`."""
    for name, field in schema.model_fields.items():
        path = (*section, field.alias or name)
        yield path, field.annotation
        for annotation in (field.annotation, *get_args(field.annotation)):
            if isinstance(annotation, type) and issubclass(annotation, BaseModel):
                yield from _iterate_keys(annotation, path)


def _suggest_key_fix(keys: tuple[str, ...], schema: type[BaseModel]) -> str:
    paths = [path for path, _ in _iterate_keys(schema)]
    for *section, key in paths:
        if keys[-1] in (key, ".".join((*section, key))):
            return f"Indent `{key}` under `{section[-1]}:`." if section else f"Move `{key}` to the top level."
    siblings = [path[-1] for path in paths if path[:-1] == keys[:-1]]
    return _suggest_nearest(keys[-1], siblings) or _list_choices(siblings)


def _suggest_nearest(word: str, choices: Sequence[str]) -> str | None:
    nearest = get_close_matches(word[:60].lower(), choices, n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else None


def _list_choices(choices: Sequence[str]) -> str:
    return f"Use one of {', '.join(map(quote_settings_text, choices))}."
