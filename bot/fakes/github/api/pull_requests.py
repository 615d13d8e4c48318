"""Pull requests."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.api.context import build_paginated_response, get_current_repository, matches_query_filter
from bot.fakes.github.api.issues import has_requested_state, sort_in_requested_order
from bot.fakes.github.protocol import require_found
from bot.fakes.github.pull_requests import PullRequest

pull_request_routes = Blueprint("pull_requests", __name__, url_prefix="/pulls")

MAX_LISTED_FILES = 3000


@pull_request_routes.get("")
def list_pull_requests() -> ResponseReturnValue:
    pull_requests = [
        pull_request
        for pull_request in _list_by_head(request.args.get("head", ""))
        if has_requested_state(pull_request) and matches_query_filter("base", pull_request.base)
    ]
    return build_paginated_response(sort_in_requested_order(pull_requests), PullRequest.as_list_item_json)


@pull_request_routes.get("/<int:number>")
def get_pull_request(number: int) -> ResponseReturnValue:
    return _get_pull_request(number).as_full_json()


@pull_request_routes.get("/<int:number>/files")
def list_files(number: int) -> ResponseReturnValue:
    return build_paginated_response(_get_pull_request(number).changes[:MAX_LISTED_FILES], dict)


def _get_pull_request(number: int) -> PullRequest:
    thread = get_current_repository().issues_by_number.get(number)
    return require_found(thread if isinstance(thread, PullRequest) else None)


def _list_by_head(head: str) -> list[PullRequest]:
    repo, (owner, _, branch) = get_current_repository(), head.partition(":")
    if not branch:  # GitHub ignores a head that names no owner.
        return [thread for thread in repo.issues_by_number.values() if isinstance(thread, PullRequest)]
    origin = repo if owner == repo.owner else repo.forks.get(owner)
    return origin.pull_requests_by_branch.get(branch, []) if origin else []
