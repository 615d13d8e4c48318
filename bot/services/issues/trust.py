"""Decides which text of an issue a writer is responsible for. An untrusted user cannot declare a flake."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.domain.failure import Failure, FailureKind
from bot.github import payloads
from bot.github.issues import IssueEvent, IssuesApi, find_latest_event
from bot.parsing.issues.keywords import is_flaky_label
from bot.parsing.issues.parser import parse_issue
from bot.parsing.redaction import redact_failure, redact_secrets
from bot.signatures.matching import is_same_failure

MAX_TRUSTED_COMMENTS = 200  # parsed for failures, per issue


def parse_declarable_failures(title: str, *texts: str) -> list[Failure]:
    """Return the redacted failures in an issue's text, except build errors."""
    failures = parse_issue(title, texts).failures
    return [redact_failure(failure) for failure in failures if failure.kind != FailureKind.BUILD]


@dataclass
class IssueTrustChecker:
    issues_api: IssuesApi
    payload: payloads.Issue
    comments: Sequence[payloads.Comment]
    events: Sequence[IssueEvent]
    has_write_permission: Callable[[str], bool]

    def fetch_labelled_text(self) -> list[str] | None:
        """Return an untrusted author's title and body, each empty if it has changed since a writer labelled it."""
        if self.has_write_permission(self.payload.user.login) or not self._label_event:
            return None
        rename_event, labelled_at = find_latest_event(self.events, "renamed"), self._label_event.created_at
        renamed_at = rename_event.created_at if rename_event else None
        edited_at = self.issues_api.fetch_last_edit_time(self.payload.number)
        parts = ((self.payload.title, renamed_at), (self.payload.body, edited_at))
        return ["" if changed_at and changed_at >= labelled_at else redact_secrets(text) for text, changed_at in parts]

    def list_declared_failures(self, labelled_text: list[str] | None) -> list[Failure]:
        """Return the failures in text that a writer wrote or labelled, and that the issue still contains."""
        title, body = self.payload.title, self.payload.body
        if self.has_write_permission(self.payload.user.login):
            return parse_declarable_failures(title, body, *self._list_trusted_comments(title))
        if not (self._label_event and labelled_text):
            return []  # Not even writers' comments count: an untrusted title could declare any log in them.
        title, labelled_body = labelled_text
        comments = self._list_trusted_comments(title)
        current_failures = parse_declarable_failures(title, body, *comments)
        return [
            failure
            for failure in parse_declarable_failures(title, labelled_body, *comments)
            if any(is_same_failure(failure, current_failure) for current_failure in current_failures)
        ]

    def get_declaring_user(self) -> str:
        return (self._label_event.actor if self._label_event else self.payload.user).login

    def _list_trusted_comments(self, title: str) -> list[str]:
        """Return the comments with a failure that a writer wrote or labelled. Parsing first saves permission checks."""
        return [
            comment.body
            for comment in self.comments[:MAX_TRUSTED_COMMENTS]
            if parse_declarable_failures(title, comment.body)
            and (self._was_labelled(comment) or self.has_write_permission(comment.user.login))
        ]

    def _was_labelled(self, comment: payloads.Comment) -> bool:
        return self._label_event is not None and comment.updated_at < self._label_event.created_at

    @cached_property
    def _label_event(self) -> IssueEvent | None:
        """The event in which a writer added a current flaky label. GitHub credits a template's labels to the author."""
        last_events = {event.label: event for event in self.events if event.event == "labeled"}
        events = (last_events.get(label.name) for label in self.payload.labels if is_flaky_label(label.name))
        return next((event for event in events if event and self.has_write_permission(event.actor.login)), None)
