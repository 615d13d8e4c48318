"""Check runs and commit statuses."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.accounts import compute_account_id
from bot.fakes.github.api.contents import resolve_ref
from bot.fakes.github.api.context import (
    build_paginated_response,
    get_caller,
    get_current_repository,
    get_fake_github,
    matches_query_filter,
    parse_request_body,
)
from bot.fakes.github.checks import CheckRun
from bot.fakes.github.protocol import ApiError, require_found

check_routes = Blueprint("checks", __name__)


@check_routes.before_request
def require_app() -> None:
    if request.method != "GET" and not get_caller().installation:
        raise ApiError(403, "You must authenticate via a GitHub App.")


@check_routes.post("/check-runs")
def create_check_run() -> ResponseReturnValue:
    fields = parse_request_body("name", "head_sha")
    if fields["head_sha"] not in get_current_repository().commits:
        raise ApiError(422, f"No commit found for SHA: {fields['head_sha']}")
    commit = get_current_repository().commits[fields["head_sha"]]
    return CheckRun(commit, get_fake_github().slug).record_creation(fields).as_json(), 201


@check_routes.get("/check-runs/<int:check_id>")
def get_check_run(check_id: int) -> ResponseReturnValue:
    return require_found(get_current_repository().check_runs.get(check_id)).as_json()


@check_routes.patch("/check-runs/<int:check_id>")
def update_check_run(check_id: int) -> ResponseReturnValue:
    check = require_found(get_current_repository().check_runs.get(check_id))
    if check.app != get_fake_github().slug:
        raise ApiError(
            403, f"Invalid app_id `{get_fake_github().app_id}` - check run can only be modified by its GitHub App"
        )
    check.update_fields(**parse_request_body())
    return check.as_json()


@check_routes.get("/check-runs/<int:check_id>/annotations")
def list_annotations(check_id: int) -> ResponseReturnValue:
    return build_paginated_response(require_found(get_current_repository().check_runs.get(check_id)).annotations, dict)


@check_routes.get("/commits/<path:ref>/check-runs")
def list_check_runs(ref: str) -> ResponseReturnValue:
    checks = resolve_ref(ref).all_check_runs
    if request.args.get("filter") != "all":
        checks = list({(check.suite_id, check.name): check for check in checks}.values())
    return build_paginated_response(
        list(filter(_matches_check_filters, reversed(checks))), CheckRun.as_json, "check_runs"
    )


@check_routes.get("/commits/<path:ref>/status")
def get_combined_status(ref: str) -> ResponseReturnValue:
    commit = resolve_ref(ref)
    states = {status["state"] for status in commit.statuses.values()}
    state = "failure" if states & {"error", "failure"} else "success" if states == {"success"} else "pending"
    return build_paginated_response(list(commit.statuses.values()), dict, "statuses", state=state, sha=commit.sha)


def _matches_check_filters(check: CheckRun) -> bool:
    return (
        matches_query_filter("check_name", check.name)
        and matches_query_filter("app_id", compute_account_id(check.app))
        and matches_query_filter("status", check.status)
    )
