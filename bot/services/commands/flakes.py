"""The commands that concern a failure group. Each handler returns its reply."""

import re

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.pull_requests import PullRequest
from bot.db.queries.quarantines import add_override, find_active_quarantine
from bot.domain.commands import CommandRequest
from bot.history.classifier import Classifier
from bot.history.occurrences import load_failure_history
from bot.history.visibility import hide_private_output
from bot.messages.replies import FailureGroupStatus, render_reply
from bot.parsing.commands import split_period
from bot.services.commands.actions import declare_group, quarantine_group, validate_quarantine_period, withdraw_group
from bot.services.commands.targets import select_failure_groups
from bot.services.commit_status import load_pull_request_state
from bot.services.context import RepositoryContext
from bot.services.issues.assignment import ensure_group_issue
from bot.services.pull_requests import enqueue_affected_pull_request_updates, find_pull_request
from bot.services.quarantines import end_quarantine
from bot.services.waiver_obstacles import find_waiver_obstacle

_ISSUE_REFERENCE = re.compile(r"(?:^|\s)#(\d{1,9})\b")


def handle_quarantine_command(context: RepositoryContext, request: CommandRequest) -> str:
    failure_groups, rest = select_failure_groups(context, request, request.command.argument)
    period, reason = split_period(rest)
    validate_quarantine_period(period)
    pull_request = find_pull_request(context, request.number) if request.on_pull else None
    overridden = _list_failed_groups(context, pull_request) & set(failure_groups) if pull_request else set()
    obstacle = find_waiver_obstacle(context, failure_groups) if context.settings.check_patterns else None
    with context.final_transaction():
        for group in failure_groups:
            # An override without a period leaves the end of an active quarantine as it is.
            if period or group not in overridden or not find_active_quarantine(context.session, group):
                quarantine_group(
                    context, group, period, actor=request.user, reason=reason, pull_number=request.pull_number
                )
            else:
                ensure_group_issue(context, group)
            if pull_request and group in overridden:
                _override_objections(context, request, group, pull_request, reason)
    return render_reply(
        "quarantined",
        statuses=_list_statuses(context, failure_groups),
        halting=any(group.example.halting for group in failure_groups),
        overridden_commit=pull_request.head_commit if pull_request and overridden else None,
        has_check=bool(context.settings.check_patterns),
        obstacle=obstacle,
        has_gate=bool(context.repository.gate_seen_at),
    )


def handle_unquarantine_command(context: RepositoryContext, request: CommandRequest) -> str:
    failure_groups, reason = select_failure_groups(
        context,
        request,
        request.command.argument,
        lambda failure_group: find_active_quarantine(context.session, failure_group),
    )
    for failure_group in failure_groups:
        end_quarantine(context, failure_group, actor=request.user, reason=reason, pull_number=request.pull_number)
    return render_reply("unquarantined", statuses=_list_statuses(context, failure_groups))


def handle_flaky_command(context: RepositoryContext, request: CommandRequest) -> str:
    number = _ISSUE_REFERENCE.search(request.command.argument)
    failure_groups, reason = select_failure_groups(
        context, request, _ISSUE_REFERENCE.sub("", request.command.argument, 1).strip()
    )
    for group in failure_groups:
        declare_group(
            context,
            group,
            actor=request.user,
            reason=reason,
            pull_number=request.pull_number,
            issue_number=int(number[1]) if number else None,
        )
    return render_reply("declared", statuses=_list_statuses(context, failure_groups))


def handle_not_flaky_command(context: RepositoryContext, request: CommandRequest) -> str:
    classifier = Classifier(context.session, clock.now())
    failure_groups, reason = select_failure_groups(
        context, request, request.command.argument, lambda group: group.issue_id or classifier.is_known_flake(group)
    )
    for group in failure_groups:
        withdraw_group(context, group, actor=request.user, reason=reason, pull_number=request.pull_number)
    return render_reply("withdrawn", statuses=_list_statuses(context, failure_groups))


def handle_status_command(context: RepositoryContext, request: CommandRequest) -> str:
    failure_groups, _ = select_failure_groups(context, request, request.command.argument, allow_multiple=True)
    return render_reply("status", statuses=_list_statuses(context, failure_groups))


def _list_failed_groups(context: RepositoryContext, pull_request: PullRequest) -> set[FailureGroup | None]:
    """Return the groups on the head of `pull_request` or in its merge group, which a writer can have reviewed."""
    return {
        occurrence.failure_group
        for run in load_pull_request_state(context, pull_request).runs
        for job in run.jobs
        for occurrence in job.occurrences
    }


def _override_objections(
    context: RepositoryContext, request: CommandRequest, group: FailureGroup, pull_request: PullRequest, reason: str
) -> None:
    if quarantine := find_active_quarantine(context.session, group):
        add_override(context.session, quarantine, pull_request)
        action = f"waived it for commit {pull_request.head_commit[:7]}"
        context.record_activity(
            action, reason, actor=request.user, pull_number=request.pull_number, failure_group=group
        )
        enqueue_affected_pull_request_updates(context, group)


def _list_statuses(context: RepositoryContext, failure_groups: list[FailureGroup]) -> list[FailureGroupStatus]:
    classifier = Classifier(context.session, clock.now())
    return [_load_status(context, classifier, failure_group) for failure_group in failure_groups]


def _load_status(context: RepositoryContext, classifier: Classifier, failure_group: FailureGroup) -> FailureGroupStatus:
    history = load_failure_history(context.session, failure_group, clock.now())
    quarantine = find_active_quarantine(context.session, failure_group)
    return FailureGroupStatus(
        failure=hide_private_output(context.repository, failure_group.example),
        is_known_flake=classifier.is_known_flake(failure_group),
        failure_count=len(history.occurrences),
        recovered_count=sum(occurrence.recovered for occurrence in history.occurrences),
        run_count=history.run_count,
        day_count=history.day_count,
        last_seen=max((occurrence.occurred_at for occurrence in history.occurrences), default=None),
        issue=failure_group.issue.number if failure_group.issue else None,
        owners=tuple(failure_group.issue.owners) if failure_group.issue else (),
        quarantined_until=quarantine.ends_at if quarantine else None,
    )
