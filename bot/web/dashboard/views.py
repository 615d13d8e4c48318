"""Each view returns its template variables, whose names are also the public top-level keys of its JSON."""

from typing import Any

from flask import abort, g, redirect, request, url_for

from bot import clock
from bot.analytics.activity import ActivityEvent, list_activity_events, list_task_backlog
from bot.analytics.flake_detail import load_flake_detail
from bot.analytics.flake_list import FlakeQuery, list_owners
from bot.analytics.organization import load_organization_summary
from bot.analytics.pagination import Page
from bot.analytics.repositories import has_generated_runs, load_repository_list
from bot.analytics.summary import load_repository_summary
from bot.analytics.timeline import Timeline, TimelineLoader
from bot.db.engine import Session
from bot.db.models.failures import FailureGroup
from bot.db.queries.owner_settings import find_owner_repository
from bot.db.queries.pull_requests import find_pull_request_by_number, list_open_pull_requests_by_branch
from bot.messages.pull_request_report import NextAction
from bot.services.context import RepositoryContext
from bot.services.reporting.status import evaluate_check, load_pull_request_status
from bot.web.dashboard.access import get_current_user
from bot.web.dashboard.anonymous import redact_events, redact_timeline
from bot.web.dashboard.parameters import (
    TimelineTarget,
    parse_branch,
    parse_flake_filter,
    parse_pagination,
    parse_timeline_target,
)
from config.repository.inheritance import get_owner_repository_name, list_effective_settings
from config.repository.settings import list_validation_errors

type TemplateContext = dict[str, Any]


def get_repositories_page(session: Session) -> TemplateContext:
    repositories, pagination = get_current_user().list_repositories(session), parse_pagination(50)
    items = load_repository_list(session, repositories[pagination.item_slice], clock.now())
    return {
        "repositories": pagination.build_page(items, len(repositories)),
        "organizations": list(dict.fromkeys(repository.full_name.partition("/")[0] for repository in repositories)),
    }


def get_organization_page(session: Session, owner: str) -> TemplateContext:
    if not (repositories := get_current_user().list_readable_repositories(session, owner)):
        abort(404, "flakebot is installed on no repository of this organization that you can read.")
    summary = load_organization_summary(session, repositories, parse_flake_filter(), parse_pagination(25), clock.now())
    return {
        "organization": repositories[0].full_name.partition("/")[0],
        "generated": has_generated_runs(session, repositories),
        "flakes": summary.flakes,
        "seconds_lost": summary.lost_seconds,
        "pulls": summary.pull_request_count,
        "quarantines": summary.quarantine_count,
        "days": summary.daily_failure_counts,
        "trend": summary.trend,
        "repositories": summary.repository_totals,
        "teams": summary.owner_totals,
        "owners": summary.owners,
    }


def get_overview_page(context: RepositoryContext) -> TemplateContext:
    get_current_user()
    summary = load_repository_summary(context.session, context.repository, clock.now())
    return {
        "learning": summary.import_progress,
        "flakes": summary.flake_count,
        "seconds_lost": summary.lost_seconds,
        "costliest": summary.costliest_flakes,
        "red_runs": summary.failed_runs,
        "accuracy": summary.accuracy,
        "quarantines": summary.quarantine_count,
        "expiring": summary.expiring_quarantines,
    }


def get_flakes_page(context: RepositoryContext) -> TemplateContext:
    query = FlakeQuery(context.session, context.repository, clock.now())
    page, lost_seconds = query.load_page(parse_flake_filter(), parse_pagination(25))
    return {"flakes": page, "seconds_lost": lost_seconds, "owners": list_owners(query.flakes)}


def get_flake_page(context: RepositoryContext, flake_id: int) -> TemplateContext:
    failure_group = get_failure_group(context, flake_id)
    detail = load_flake_detail(context.session, context.repository, failure_group, clock.now(), parse_pagination(10))
    return {
        "flake": detail.flake,
        "status": detail.status,
        "signature": detail.signature,
        "rate": detail.rate,
        "rate_days": detail.window_days,
        "days": detail.daily_rates,
        "diagnosis": detail.diagnosis,
        "occurrences": detail.occurrences,
        "events": _redact_if_anonymous(detail.events),
    }


def get_flake_events_page(context: RepositoryContext, flake_id: int) -> TemplateContext:
    group_id = get_failure_group(context, flake_id).id
    events = list_activity_events(context.session, context.repository, parse_pagination(25), flake_id=group_id)
    return {"events": _redact_if_anonymous(events)}


def get_activity_page(context: RepositoryContext) -> TemplateContext:
    if target := parse_timeline_target():
        return _get_timeline_page(context, target)
    get_current_user()
    return {
        "work": list_task_backlog(context.session, context.repository, clock.now()),
        "events": list_activity_events(context.session, context.repository, parse_pagination(25)),
    }


def get_pull_requests_page(context: RepositoryContext) -> TemplateContext:
    pull_requests = list_open_pull_requests_by_branch(context.session, context.repository.id, parse_branch())
    return {
        "pulls": [
            {
                "number": row.number,
                "head_commit": row.head_commit,
                "author": row.author,
                "fork": row.head_repository_id != row.repository_id,
            }
            for row in pull_requests
        ]
    }


def get_settings_page(context: RepositoryContext) -> TemplateContext:
    """Return the settings in effect. Only writers may see them, because the owner's file may be private."""
    repository = context.repository
    if not get_current_user().is_writer(context.runtime, repository):
        abort(403, "Only users with write permission can see a repository's settings.")
    return {
        "effective_settings": list_effective_settings(repository.settings_layers),
        "organization_settings": {
            "repository": get_owner_repository_name(repository.full_name),
            "installed": find_owner_repository(context.session, repository) is not None,
            "inherited": repository.owner_settings_source is not None,
            "errors": [str(error) for error in list_validation_errors(repository.invalid_owner_settings_file)],
        },
    }


def get_failure_group(context: RepositoryContext, group_id: int) -> FailureGroup:
    failure_group = context.session.get(FailureGroup, group_id) if group_id < 2**63 else None
    if not failure_group or failure_group.repository_id != context.repository.id:
        abort(404, "This repository has no such flake. One that has not failed for a long time is deleted.")
    return failure_group


def _get_timeline_page(context: RepositoryContext, target: TimelineTarget) -> TemplateContext:
    subject = target.subject
    if target.repository_name and target.repository_name != context.repository.full_name.lower():
        owner, name = target.repository_name.split("/")
        query: dict[str, Any] = {"pull" if isinstance(subject, int) else "commit": subject}
        abort(redirect(url_for(str(request.endpoint), owner=owner, name=name, **query)))
    loader = TimelineLoader(context.session, context.repository, clock.now(), parse_pagination(10))
    timeline = (
        loader.load_pull_request_timeline(subject) if isinstance(subject, int) else loader.load_commit_timeline(subject)
    )
    timeline = timeline if g.user else redact_timeline(timeline)
    return {
        "subject": subject,
        "commit": timeline.commit,
        **_get_status_values(context, timeline),
        "pull": timeline.pull_request,
        "check": timeline.check_status,
        "check_conclusion": _find_check_conclusion(context, timeline),
        "problems": timeline.build_errors,
        "work": timeline.tasks,
        "runs": timeline.runs,
        "events": timeline.events,
    }


def _get_status_values(context: RepositoryContext, timeline: Timeline) -> TemplateContext:
    """Return the status of the pull request whose head the timeline shows, or empty values."""
    view = timeline.pull_request
    is_head = view and view.head_commit == timeline.commit
    pull_request = find_pull_request_by_number(context.session, context.repository.id, view.number) if view else None
    if not (pull_request and is_head):
        return {"action": NextAction.NONE, "verdict": None, "next_step": None, "failures": []}
    status = load_pull_request_status(context, pull_request)
    return {
        "action": status.action,
        "verdict": status.headline,
        "next_step": status.next_step,
        "failures": status.failures,
    }


def _find_check_conclusion(context: RepositoryContext, timeline: Timeline) -> str | None:
    """Return the published conclusion, or else the current one. In a dry run it reveals the settings."""
    is_dry_run = context.settings.dry_run
    if timeline.check_conclusion and not is_dry_run:
        return timeline.check_conclusion
    needs_evaluation = timeline.check_status or (is_dry_run and g.user and timeline.pull_request)
    return evaluate_check(context, timeline.commit) if timeline.commit and needs_evaluation else None


def _redact_if_anonymous(events: Page[ActivityEvent]) -> Page[ActivityEvent]:
    return events if g.user else redact_events(events)
