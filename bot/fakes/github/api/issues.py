"""Issues, with their labels and assignees."""

from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.api.access import build_redirect_error
from bot.fakes.github.api.context import (
    build_paginated_response,
    get_caller,
    get_current_repository,
    is_between_since_and_until,
    matches_query_filter,
    parse_request_body,
)
from bot.fakes.github.issues import Issue
from bot.fakes.github.protocol import ApiError, Json, require_found
from bot.fakes.github.pull_requests import PullRequest

issue_routes = Blueprint("issues", __name__)

ISSUES_DISABLED_MESSAGE = "Issues are disabled for this repo"


def get_issue_or_abort(number: int) -> Issue:
    issue = require_found(get_current_repository().issues_by_number.get(number))
    if issue.deleted:
        raise ApiError(410, "This issue was deleted")
    if issue.moved_to:
        path_suffix = request.path.partition(f"/issues/{issue.number}")[2]
        if not get_caller().can_read(issue.moved_to.repo):
            raise ApiError(404, "Not Found")
        raise build_redirect_error(issue.moved_to.url + path_suffix)
    if not _is_enabled(issue):
        raise ApiError(410, ISSUES_DISABLED_MESSAGE)
    return issue


def has_requested_state(issue: Issue) -> bool:
    return request.args.get("state", "open") in ("all", issue.state)


def sort_in_requested_order[Thread: Issue](issues: list[Thread]) -> list[Thread]:
    is_sorted_by_update = request.args.get("sort") == "updated"
    ascending = sorted(issues, key=lambda issue: issue.updated_at if is_sorted_by_update else issue.created_at)
    return ascending if request.args.get("direction") == "asc" else ascending[::-1]


@issue_routes.get("/issues")
def list_issues() -> ResponseReturnValue:
    issues = list(filter(_matches_issue_filters, get_current_repository().issues_by_number.values()))
    return build_paginated_response(sort_in_requested_order(issues), lambda issue: issue.as_json())


@issue_routes.post("/issues")
def create_issue() -> ResponseReturnValue:
    if not get_current_repository().has_issues:
        raise ApiError(410, ISSUES_DISABLED_MESSAGE)
    fields = parse_request_body("title")
    issue = get_current_repository().open_issue(
        fields["title"],
        fields.get("body"),
        author=get_caller().login,
        labels=_extract_label_names(fields.get("labels", [])),
        assignees=fields.get("assignees", []),
    )
    return issue.as_json(), 201


@issue_routes.get("/issues/<int:number>")
def get_issue(number: int) -> Json:
    issue = get_issue_or_abort(number)
    return issue.as_json() | {"closed_by": build_user_json(issue.closed_by) if issue.closed_by else None}


@issue_routes.patch("/issues/<int:number>")
def update_issue(number: int) -> ResponseReturnValue:
    issue, fields, by = get_issue_or_abort(number), parse_request_body(), get_caller().login
    if "assignees" in fields:
        issue.set_assignees(fields["assignees"], by)
    issue.edit_text(title=fields.get("title"), body=fields.get("body"), by=by)
    if "labels" in fields:
        issue.set_labels(_extract_label_names(fields["labels"]), by)
    if fields.get("state") == "closed":
        issue.close_issue(by, fields.get("state_reason") or "completed")
    if fields.get("state") == "open":
        issue.reopen_issue(by)
    return get_issue(number)


@issue_routes.get("/issues/<int:number>/events")
def list_events(number: int) -> ResponseReturnValue:
    return build_paginated_response(get_issue_or_abort(number).events, dict)


@issue_routes.get("/issues/<int:number>/labels")
def list_issue_labels(number: int) -> ResponseReturnValue:
    return build_paginated_response(get_issue_or_abort(number).labels, get_current_repository().get_or_create_label)


@issue_routes.post("/issues/<int:number>/labels")
def add_labels(number: int) -> ResponseReturnValue:
    body = request.get_json(force=True)
    get_issue_or_abort(number).add_labels(
        *_extract_label_names(body["labels"] if isinstance(body, dict) else body), by=get_caller().login
    )
    return list_issue_labels(number)


@issue_routes.delete("/issues/<int:number>/labels/<path:name>")
def remove_label(number: int, name: str) -> ResponseReturnValue:
    issue = get_issue_or_abort(number)
    remaining_labels = [label for label in issue.labels if label.lower() != name.lower()]
    if remaining_labels == issue.labels:
        raise ApiError(404, "Label does not exist")
    issue.set_labels(remaining_labels, get_caller().login)
    return list_issue_labels(number)


@issue_routes.post("/issues/<int:number>/assignees")
def add_assignees(number: int) -> ResponseReturnValue:
    """Add assignees. Unlike issue creation, this silently skips logins that cannot be assigned."""
    issue = get_issue_or_abort(number)
    issue.set_assignees(
        [*issue.assignees, *filter(issue.can_be_assigned, parse_request_body().get("assignees", []))],
        get_caller().login,
    )
    return issue.as_json(), 201


@issue_routes.get("/assignees/<login>")
def check_assignee(login: str) -> ResponseReturnValue:
    if not get_current_repository().can_write(login):
        raise ApiError(404, "Not Found")
    return "", 204


@issue_routes.get("/labels")
def list_labels() -> ResponseReturnValue:
    return build_paginated_response(list(get_current_repository().labels.values()), dict)


@issue_routes.post("/labels")
def add_label() -> ResponseReturnValue:
    fields = parse_request_body("name")
    color, description = fields.get("color", "ededed"), fields.get("description")
    return get_current_repository().create_label(fields["name"], color, description), 201


@issue_routes.get("/labels/<path:name>")
def get_label(name: str) -> ResponseReturnValue:
    return require_found(get_current_repository().labels.get(name.lower()))


def _extract_label_names(labels: list[Any]) -> list[str]:
    return [label["name"] if isinstance(label, dict) else label for label in labels]


def _is_enabled(issue: Issue) -> bool:
    return get_current_repository().has_issues or isinstance(issue, PullRequest)


def _matches_issue_filters(issue: Issue) -> bool:
    required_labels = set(request.args.get("labels", "").lower().split(",")) - {""}
    return (
        issue.is_in_repository
        and _is_enabled(issue)
        and has_requested_state(issue)
        and matches_query_filter("creator", issue.author)
        and is_between_since_and_until(issue.updated_at)
        and required_labels <= {name.lower() for name in issue.labels}
    )
