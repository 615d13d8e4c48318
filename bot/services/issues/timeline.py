"""Fetches an issue's comments and events, and parses them."""

from dataclasses import dataclass
from functools import cache

from bot.domain.failure import Failure
from bot.github import payloads
from bot.github.issues import find_latest_event
from bot.parsing.issues.keywords import is_flaky_label, is_flaky_title, parse_duplicate_number
from bot.parsing.issues.titles import extract_test_names
from bot.parsing.redaction import redact_secrets
from bot.services.context import RepositoryContext
from bot.services.issues.trust import IssueTrustChecker, parse_declarable_failures

RESPONSE_EVENTS = ("assigned", "milestoned", "connected", "referenced", "reopened")


@dataclass(frozen=True)
class ParsedIssue:
    tests: list[str]  # that it mentions
    failures: list[Failure]  # that it declares to be flakes
    declared_by: str  # the writer responsible for `failures`
    labelled_text: list[str] | None
    is_answered: bool
    is_abandoned: bool  # closed by its untrusted author, or by a bot as stale, which says nothing about the flake
    duplicate_of: int | None


def has_flaky_title_or_label(payload: payloads.Issue) -> bool:
    return is_flaky_title(payload.title) or any(is_flaky_label(label.name) for label in payload.labels)


class IssueTimeline:
    """An issue with its users' comments and its events, which the constructor fetches."""

    def __init__(self, context: RepositoryContext, payload: payloads.Issue) -> None:
        self._payload, self._issues_api = payload, context.github.issues
        self._is_bot_authored = payload.user.login == context.runtime.app.login
        self._has_write_permission = cache(context.github.has_write_permission)
        comments = self._issues_api.fetch_comments(payload.number) if payload.comments else ()
        self._comments = [comment for comment in comments if comment.user.type != "Bot"]
        self._events = list(self._issues_api.fetch_events(payload.number))

    def build_parsed_issue(self, labelled_text: list[str] | None) -> ParsedIssue:
        """Parse the issue. The bot's own issue declares nothing, because it would be its own evidence."""
        trust = IssueTrustChecker(
            self._issues_api, self._payload, self._comments, self._events, self._has_write_permission
        )
        is_abandoned, is_about_flake = self._is_abandoned(), has_flaky_title_or_label(self._payload)
        can_declare = is_about_flake and not self._is_bot_authored and not is_abandoned
        labelled_text = labelled_text or (trust.fetch_labelled_text() if can_declare else None)
        failures = trust.list_declared_failures(labelled_text) if can_declare else []
        has_response_event = any(event.event in RESPONSE_EVENTS and event.actor.type != "Bot" for event in self._events)
        return ParsedIssue(
            tests=self._list_tests(failures) if self._is_bot_authored or is_about_flake else [],
            failures=failures,
            declared_by=trust.get_declaring_user() if failures else "",
            labelled_text=labelled_text,
            is_answered=bool(self._comments) or has_response_event,
            is_abandoned=is_abandoned,
            duplicate_of=self._find_original_number(is_abandoned) if self._payload.state == "closed" else None,
        )

    def _list_tests(self, declared_failures: list[Failure]) -> list[str]:
        title = redact_secrets(self._payload.title)
        full_name = title.partition("] ")[2] if self._is_bot_authored else ""  # even if the name is a sentence
        failures = (*parse_declarable_failures(title, self._payload.body), *declared_failures)
        return list(filter(None, (full_name, *extract_test_names(title), *(failure.test for failure in failures))))

    def _is_abandoned(self) -> bool:
        close_event, author = find_latest_event(self._events, "closed"), self._payload.user
        if self._payload.state != "closed" or not close_event or self._is_bot_authored:
            return False
        if close_event.actor.type == "Bot":
            return self._payload.state_reason == "not_planned"
        return close_event.actor == author and not self._has_write_permission(author.login)

    def _find_original_number(self, is_abandoned: bool) -> int | None:
        """Return the issue that this one duplicates, from its closing or from a writer's comment since reopening."""
        is_marked_duplicate = self._payload.state_reason == "duplicate" and not is_abandoned
        if is_marked_duplicate and (number := self._issues_api.fetch_duplicate_target(self._payload)):
            return number
        reopen_event = find_latest_event(self._events, "reopened")
        for comment in reversed(self._comments):
            is_current = not reopen_event or comment.created_at >= reopen_event.created_at
            number = parse_duplicate_number(comment.body) if is_current else None
            if number and self._has_write_permission(comment.user.login):
                return number
        return None
