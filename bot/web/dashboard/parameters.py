"""Parses and validates query parameters."""

import re
from typing import NamedTuple

from flask import abort, request
from werkzeug.exceptions import BadRequest

from bot.analytics.flake_list import FlakeFilter, FlakeSortOrder
from bot.analytics.pagination import Pagination

MAX_PAGE_SIZE = 100
MAX_PAGE_NUMBER = 1_000_000
MAX_PARAMETER_LENGTH = 1000

# As typed, or as pasted from GitHub.
_REPOSITORY = r"(?P<repository>[\w-]+/[\w.-]+)"
_URL_START = rf"(?:https?://)?[\w.:-]+/{_REPOSITORY}"
_URL_END = r"(?:[/?#]\S*)?"
_COMMIT, _NUMBER = r"(?P<commit>[0-9a-f]{7,64})", r"(?P<number>[0-9]{1,9})"
_TARGET_PATTERNS = (
    rf"{_URL_START}/(?:pull/[0-9]+/)?(?:commits?|changes)/{_COMMIT}{_URL_END}",
    rf"{_URL_START}/pull/{_NUMBER}{_URL_END}",
    rf"{_REPOSITORY}(?:#{_NUMBER}|@{_COMMIT})",
    rf"(?:commit\s*)?{_COMMIT}",
    rf"(?:pr|pull(?:[ -]request)?)?[\s#/:-]*{_NUMBER}",
)


class TimelineTarget(NamedTuple):
    subject: int | str  # a pull request's number, or a prefix of a commit's id
    repository_name: str | None = None  # if the text names one


class InvalidLookupError(BadRequest):
    description = "Give a pull request's number, at least seven characters of a commit's id, or a link to either."


def parse_pagination(per_page: int) -> Pagination:
    return Pagination(_get_number("page", 1, MAX_PAGE_NUMBER), _get_number("per_page", per_page, MAX_PAGE_SIZE))


def parse_flake_filter() -> FlakeFilter:
    sort_order = _get_text("sort") or FlakeSortOrder.SECONDS
    if sort_order not in FlakeSortOrder:
        abort(400, f"sort must be one of {', '.join(FlakeSortOrder)}.")
    is_quarantined = _get_text("quarantined") not in ("", "0", "false")
    return FlakeFilter(_get_text("q"), _get_text("owner"), is_quarantined, FlakeSortOrder(sort_order))


def parse_timeline_target() -> TimelineTarget | None:
    """Parse `pull`, `commit`, or the look-up box's `q`, which may be either."""
    pull_text, commit_text, query = (_get_text(name).lower() for name in ("pull", "commit", "q"))
    if not (text := pull_text or commit_text or query):
        return None
    for match in filter(None, (re.fullmatch(pattern, text, re.ASCII) for pattern in _TARGET_PATTERNS)):
        groups = match.groupdict()
        if groups.get("commit") and not pull_text:
            return TimelineTarget(groups["commit"], groups.get("repository"))
        if groups.get("number") and (pull_text or not commit_text):
            return TimelineTarget(int(groups["number"]), groups.get("repository"))
    raise InvalidLookupError


def parse_branch() -> str:
    return _get_text("branch").replace("\0", "") or abort(400, "branch must name a pull request's head branch.")


def _get_text(name: str) -> str:
    text = request.args.get(name, "").strip()
    if len(text) > MAX_PARAMETER_LENGTH:
        abort(400, f"{name} must not be longer than {MAX_PARAMETER_LENGTH:,} characters.")
    return text


def _get_number(name: str, default: int, maximum: int) -> int:
    text = _get_text(name) or str(default)
    if not (text.isdecimal() and 1 <= int(text) <= maximum):
        abort(400, f"{name} must be a number from 1 to {maximum:,}.")
    return int(text)
