"""Searches flakes by the text that their pages show."""

import re
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import ColumnElement, Text, select, type_coerce
from sqlalchemy.orm import InstrumentedAttribute, Session

from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Issue
from bot.db.models.repositories import Repository
from bot.domain.failure import Failure
from bot.history.visibility import hide_private_output

MAX_SEARCHED_OCCURRENCES = 5000  # the newest that pass the prefilter
MAX_PREFILTER_WORDS = 3

_TERM = re.compile(r"""["“”]([^"“”]*)["“”]|(?<!\S)'([^']*)'(?!\S)|([^\s"“”]+)""")
_ISSUE_NUMBER = re.compile(r"(?:(?:issue\s*)?#?|https?://\S+/issues/)([0-9]{1,9})(?:[/?#]\S*)?")
_SIGNATURE_PREFIX = re.compile(r"[0-9a-f]{6,64}")


def parse_search_terms(text: str) -> list[str]:
    """Split `text` into normalized words and quoted phrases. The ellipsis that ends a truncated line is dropped."""
    terms = (_normalize_text("".join(groups)).removesuffix("…") for groups in _TERM.findall(text))
    return list(filter(None, terms))


def search_flakes(session: Session, repository: Repository, group_ids: Collection[int], text: str) -> set[int]:
    """Return those of `group_ids` with the issue number or signature `text`, or with all its terms in one failure.

    Only text that may be shown is searched, or the results would reveal private output character by character.
    """
    terms, matches = parse_search_terms(text), _find_by_identifier(session, repository, text) & set(group_ids)

    def collect_matches(failures: Sequence[tuple[int | None, Failure]]) -> None:
        for group_id, failure in failures:
            if group_id and group_id not in matches and _has_terms(hide_private_output(repository, failure), terms):
                matches.add(group_id)

    examples = select(FailureGroup.id, FailureGroup.example).where(FailureGroup.id.in_(group_ids))
    collect_matches(session.execute(examples.where(*_build_prefilter(FailureGroup.example, text))).all())
    occurrences = (
        select(Occurrence.failure_group_id, Occurrence.failure)
        .where(Occurrence.failure_group_id.in_(set(group_ids) - matches), *_build_prefilter(Occurrence.failure, text))
        .order_by(Occurrence.id.desc())
    )
    collect_matches(session.execute(occurrences.limit(MAX_SEARCHED_OCCURRENCES)).all())
    return matches


def _find_by_identifier(session: Session, repository: Repository, text: str) -> set[int]:
    text, groups = _normalize_text(text), select(FailureGroup.id).filter_by(repository_id=repository.id)
    group_ids: set[int] = set()
    if number := _ISSUE_NUMBER.fullmatch(text):
        group_ids.update(session.scalars(groups.join(Issue).where(Issue.number == int(number[1]))))
    if _SIGNATURE_PREFIX.fullmatch(text):
        group_ids.update(session.scalars(groups.where(FailureGroup.signature.startswith(text))))
    return group_ids


def _build_prefilter(column: InstrumentedAttribute[Failure], text: str) -> Iterator[ColumnElement[bool]]:
    """Require the longest ASCII words of `text`, which every database and the stored JSON spell alike."""
    words = sorted(set(re.findall(r"[a-z0-9_]+", text.lower())), key=len, reverse=True)
    return (type_coerce(column, Text).icontains(word, autoescape=True) for word in words[:MAX_PREFILTER_WORDS])


def _has_terms(failure: Failure, terms: list[str]) -> bool:
    parts = (failure.test, failure.file, failure.headline, f"{failure.error_type}: {failure.message}", failure.excerpt)
    text = _normalize_text(" ".join(filter(None, parts)))
    return all(term in text for term in terms)


def _normalize_text(text: str) -> str:
    return " ".join(text.casefold().split())
