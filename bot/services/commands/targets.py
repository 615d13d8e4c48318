"""Selects the failure groups that a command refers to: those that it names, or the only candidate."""

import re
from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches

from bot.db.models.failures import FailureGroup
from bot.db.queries.failure_groups import search_failure_groups
from bot.db.queries.issues import find_issue_by_number
from bot.domain.commands import CommandError, CommandRequest
from bot.history.visibility import hide_private_output
from bot.messages.replies import TargetCandidate, render_reply
from bot.parsing.commands import split_name
from bot.parsing.names import compute_test_key, is_same_test, tokenize_test_name
from bot.services.commit_status import load_pull_request_state
from bot.services.context import RepositoryContext
from bot.services.pull_requests import fetch_pull_request

type NamedGroups = list[tuple[str, FailureGroup]]  # One group may have several test names, as parameters give it.

_TEST_NAME_PATTERN = re.compile(r"\w(::|_|#|/|\.)\w|[a-z][A-Z]")
MAX_MATCH_COUNT = 20


def select_failure_groups(
    context: RepositoryContext,
    request: CommandRequest,
    text: str,
    is_eligible: Callable[[FailureGroup], object] = bool,
    *,
    allow_multiple: bool = False,
) -> tuple[list[FailureGroup], str]:
    """Return the eligible groups that `text` refers to, and the rest of `text`. Raise CommandError if it is unclear."""
    local_groups = [(name, group) for name, group in _list_local_groups(context, request) if is_eligible(group)]
    first_word, rest, is_quoted = split_name(text)
    if first_word.lower() == "all" and local_groups and re.match(r"$|for \d|#\d|because\b", rest):
        return _list_distinct_groups(local_groups), rest
    if full_name := max((name for name, _ in local_groups if f"{text} ".startswith(f"{name} ")), key=len, default=None):
        first_word, rest, is_quoted = full_name, text.removeprefix(full_name).strip(), True
    if is_quoted or _TEST_NAME_PATTERN.search(first_word) or _is_signature(first_word) or (text and allow_multiple):
        selected = _filter_by_name(first_word, local_groups) or [
            pair
            for pair in _filter_by_name(first_word, _search_repository(context, first_word))
            if is_eligible(pair[1])
        ]
        if not selected:
            raise _build_unknown_test_error(context, request, first_word, local_groups)
    else:
        selected, rest = local_groups, text
    if len(_list_distinct_groups(selected)) != 1 and not (allow_multiple and selected):
        raise CommandError(
            render_reply(
                "choose", command=request.command.name, choices=_build_candidates(context, selected), rest=rest
            )
        )
    return _list_distinct_groups(selected), rest


def _list_local_groups(context: RepositoryContext, request: CommandRequest) -> NamedGroups:
    """Return the groups that fail on the pull request, or else failed before a re-run; or those of the issue."""
    if not request.on_pull:
        issue = find_issue_by_number(context.session, context.repository.id, request.number)
        return [(group.example.test, group) for group in (issue.failure_groups if issue else ()) if group.example.test]
    state = load_pull_request_state(context, fetch_pull_request(context, request.number))
    jobs = state.failed_jobs or [job for run in state.runs for job in run.jobs if job.recorded]
    occurrences = (
        occurrence
        for job in jobs
        for occurrence in job.occurrences
        if not (state.failed_jobs and occurrence.failure.passed_on_retry)
    )
    return [
        (occurrence.failure.test, occurrence.failure_group)
        for occurrence in occurrences
        if occurrence.failure_group and occurrence.failure.test
    ]


def _search_repository(context: RepositoryContext, name: str) -> NamedGroups:
    groups = search_failure_groups(
        context.session,
        context.repository.id,
        signature=name if _is_signature(name) else "",
        test_key=compute_test_key(tokenize_test_name(name)),
        limit=MAX_MATCH_COUNT,
    )
    return [(group.example.test, group) for group in groups if group.example.test]


def _filter_by_name(name: str, named_groups: NamedGroups) -> NamedGroups:
    exact = [(test, group) for test, group in named_groups if name in (test, group.signature)]
    return exact or [
        (test, group)
        for test, group in named_groups
        if is_same_test(tokenize_test_name(name), tokenize_test_name(test))
    ]


def _build_unknown_test_error(
    context: RepositoryContext, request: CommandRequest, name: str, local_groups: NamedGroups
) -> CommandError:
    by_title = {tokenize_test_name(test)[-1]: (test, group) for test, group in local_groups}
    nearest = [by_title[title] for title in get_close_matches(tokenize_test_name(name)[-1], by_title, 1)]
    return CommandError(
        render_reply(
            "no_such_test",
            command=request.command.name,
            name=name,
            choices=_build_candidates(context, nearest or local_groups),
        )
    )


def _build_candidates(context: RepositoryContext, named_groups: NamedGroups) -> list[TargetCandidate]:
    """Return the choices to offer. A test that fails in two ways is identified by signature."""
    names = {group.id: (test, group) for test, group in reversed(named_groups)}
    name_counts = Counter(test for test, _ in names.values())
    choices = []
    for test, group in reversed(names.values()):
        example = hide_private_output(context.repository, group.example)
        # The parameters in a name from private output may hold a secret.
        is_usable = name_counts[test] == 1 and len(test) < 200 and (test == example.test or not group.example.private)
        choices.append(TargetCandidate(test if is_usable else group.signature, example))
    return choices


def _list_distinct_groups(named_groups: NamedGroups) -> list[FailureGroup]:
    return list(dict.fromkeys(group for _, group in named_groups))


def _is_signature(name: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{12}", name))
