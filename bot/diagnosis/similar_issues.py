"""Ranks other issues by the similarity of their failures. The result is a suggestion, and never affects a verdict."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from posixpath import basename

from bot.domain.failure import Failure
from bot.parsing.tolerance import parse_tolerance_violation

_MAX_ISSUE_COUNT = 5
_MIN_SIMILARITY = 0.75
_MIN_WORD_COUNT = 4  # Fewer, as in "AssertionError: assert", are shared by unrelated failures.


@dataclass(frozen=True, slots=True)
class SimilarIssue:
    number: int
    is_closed: bool
    failure: Failure


def rank_similar_issues(failure: Failure, others: Iterable[SimilarIssue]) -> tuple[SimilarIssue, ...]:
    """Return the most similar of `others`, closed issues first because they contain a fix."""
    scored = [(_compute_similarity(failure, other.failure), other) for other in others]
    ranked = sorted(
        (pair for pair in scored if pair[0] >= _MIN_SIMILARITY), key=lambda pair: (-pair[0], -pair[1].number)
    )
    best = islice((other for _, other in ranked if _can_share_fix(failure, other.failure)), _MAX_ISSUE_COUNT)
    return tuple(sorted(best, key=lambda other: not other.is_closed))


def _compute_similarity(first: Failure, other: Failure) -> float:
    word_similarity = _compute_word_similarity(_extract_words(first), _extract_words(other))
    return word_similarity + _compute_location_similarity(first, other)


def _can_share_fix(first: Failure, other: Failure) -> bool:
    """Return False for a small and a large tolerance violation of different tests, which share only their wording."""
    violations = (parse_tolerance_violation(failure.message) for failure in (first, other))
    return first.test == other.test or len({violation.is_large for violation in violations if violation}) < 2


def _extract_words(failure: Failure) -> set[str]:
    return set(re.findall(r"\b[a-z_]{2,}\b", failure.headline[:300].lower()))


def _compute_word_similarity(first: set[str], other: set[str]) -> float:
    return len(first & other) / max(len(first | other), _MIN_WORD_COUNT)


def _compute_location_similarity(first: Failure, other: Failure) -> float:
    if first.test and first.test == other.test:
        return _MIN_SIMILARITY
    is_same_file = first.file and basename(first.file) == basename(other.file or "")
    is_same_frame = first.frames and other.frames and _get_last_frame(first) == _get_last_frame(other)
    return 0.2 if is_same_file or is_same_frame else 0


def _get_last_frame(failure: Failure) -> tuple[str, str]:
    return failure.frames[-1].path, failure.frames[-1].function
