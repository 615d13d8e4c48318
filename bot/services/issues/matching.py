"""Finds the issue of a failure group in the bot's own index, because GitHub's search lags behind writes."""

from collections.abc import Iterable, Iterator

from bot.db.engine import Session
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.queries.issues import (
    list_mentioning_issues,
    list_open_issues_by_root_cause,
    list_open_issues_by_test_key,
    replace_mentions,
)
from bot.parsing.names import compute_test_key, is_same_test, tokenize_test_name
from bot.signatures.signature import compute_root_cause_id

MAX_INDEXED_NAMES = 50
MAX_TEST_NAME_LENGTH = 500


def index_issue_test_names(session: Session, issue: Issue, tests: Iterable[str]) -> None:
    """Replace the test names that `issue` mentions."""
    names = [test for test in dict.fromkeys(tests) if len(test) <= MAX_TEST_NAME_LENGTH][:MAX_INDEXED_NAMES]
    replace_mentions(session, issue, {name: compute_test_key(tokenize_test_name(name)) for name in names})


def find_related_issue_number(session: Session, failure_group: FailureGroup) -> int | None:
    """Return a user's open issue that mentions the test but is not known to be about this failure."""
    for issue in _iterate_mentioning_issues(session, failure_group):
        if not issue.is_bot_authored and issue.state == "open" and issue.id != failure_group.issue_id:
            return issue.number
    return None


def find_matching_issue(session: Session, failure_group: FailureGroup) -> Issue | None:
    """Return the issue that a new one for `failure_group` would duplicate, preferring a filed to a pending one."""
    # The bot's own issues have mentions only if they were imported after the loss of a database.
    mentioning_issues = _iterate_mentioning_issues(session, failure_group)
    candidates = [issue for issue in mentioning_issues if issue.state == "open" or issue.is_bot_authored]
    candidates += _iterate_shared_issues(session, failure_group)
    return min(candidates, key=lambda issue: issue.number is None, default=None)


def _iterate_shared_issues(session: Session, failure_group: FailureGroup) -> Iterator[Issue]:
    """Yield the open issues with another failure of the same test, then those with the same root cause."""
    issues = list_open_issues_by_test_key(session, failure_group.repository_id, failure_group.test_key)
    yield from (issue for issue, test in issues if _has_test(failure_group, test))
    if root_cause_id := compute_root_cause_id(failure_group.example):
        yield from list_open_issues_by_root_cause(session, failure_group.repository_id, root_cause_id)


def _iterate_mentioning_issues(session: Session, failure_group: FailureGroup) -> Iterator[Issue]:
    test_key = compute_test_key(tokenize_test_name(failure_group.example.test or ""))
    issues = list_mentioning_issues(session, failure_group.repository_id, test_key)
    return (issue for issue, test in issues if _has_test(failure_group, test))


def _has_test(failure_group: FailureGroup, name: str | None) -> bool:
    test = failure_group.example.test
    return bool(name and test and is_same_test(tokenize_test_name(name), tokenize_test_name(test)))
