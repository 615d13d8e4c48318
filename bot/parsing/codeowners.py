"""The owners of a path in a CODEOWNERS file, by GitHub's rules."""

import re
from dataclasses import dataclass
from functools import lru_cache

import re2

MAX_BYTES = 3 * 1024 * 1024  # GitHub does not load a larger file.
MAX_PATTERN_LENGTH = 1024

_LINE = re.compile(r"\s*+((?:\\.|[^\s\\])++)([^#]*)")
_OWNER = re.compile(r"@[\w-]++(?:/[\w.-]++)?|[\w.%+-]++@[\w-]++(?:\.[\w-]++)++", re.ASCII)
_UNSUPPORTED = re.compile(r"^(?:#|!|\\#)|(?<!\\)[\[\]]|\*\*\*")
_TOKEN = re.compile(r"\\?.")
_WILDCARDS = {"*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True, slots=True)
class _Rule:
    pattern: str
    owners: tuple[str, ...]
    literal: str  # A substring of every matching path, which avoids compiling most rules.

    def matches_path(self, path: str) -> bool:
        return self.literal in path and re2.fullmatch(_translate_pattern(self.pattern), f"/{path}") is not None


def list_code_owners(codeowners: str, path: str) -> tuple[str, ...]:
    """Return the owners (`@user`, `@org/team` or an email address) of the last rule that matches `path`."""
    return next((rule.owners for rule in reversed(_parse_rules(codeowners)) if rule.matches_path(path)), ())


@lru_cache(maxsize=8)
def _parse_rules(codeowners: str) -> tuple[_Rule, ...]:
    if len(codeowners.encode()) >= MAX_BYTES:
        return ()
    return tuple(filter(None, map(_parse_rule, re.split(r"[\r\n]", codeowners.removeprefix("\ufeff")))))


def _parse_rule(line: str) -> _Rule | None:
    if not (match := _LINE.match(line)):
        return None
    pattern, owners = match[1], match[2].split()
    if len(pattern) > MAX_PATTERN_LENGTH or _UNSUPPORTED.search(pattern) or not all(map(_OWNER.fullmatch, owners)):
        return None
    literal = max((part.strip("/") for part in re.split(r"[*?\\]", pattern)), key=len)
    return _Rule(pattern, tuple(dict.fromkeys(owners)), literal)


def _translate_pattern(pattern: str) -> str:
    """Return a regular expression for the paths that `pattern` matches, written with a leading slash."""
    segments = pattern.strip("/").split("/")
    if "/" not in pattern.removesuffix("/"):
        segments.insert(0, "**")
    body = "".join("(?:/[^/]+)*" if segment == "**" else f"/{_translate_segment(segment)}" for segment in segments)
    if pattern.endswith(("/", "/**")):
        return f"{body}/.+"
    # Unlike gitignore, `docs/*` excludes the subdirectories of docs.
    return body if segments[-1] == "*" else f"{body}(?:/.+)?"


def _translate_segment(segment: str) -> str:
    return "".join(_WILDCARDS.get(token) or re2.escape(token[-1]) for token in _TOKEN.findall(segment))
