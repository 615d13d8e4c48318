"""Access to the current request's state and parameters, and pagination."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import cast
from urllib.parse import urlencode

from flask import Response, g, jsonify, redirect, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.credentials import Caller
from bot.fakes.github.protocol import ApiError, Json
from bot.fakes.github.repository import Repository
from bot.fakes.github.state import GitHubState


def get_fake_github() -> GitHubState:
    return cast(GitHubState, g.github)


def get_current_repository() -> Repository:
    return cast(Repository, g.repo)


def get_caller() -> Caller:
    return cast(Caller, g.caller)


def get_request_token() -> str:
    return request.headers.get("Authorization", "").partition(" ")[2]


def parse_request_body(*required: str) -> Json:
    fields = request.get_json(force=True, silent=True) or {}
    for name in required:
        if name not in fields:
            raise ApiError(422, f'Invalid request.\n\n"{name}" wasn\'t supplied.')
    return fields


def parse_time(text: str) -> datetime:
    try:
        timestamp = datetime.fromisoformat(text)
    except ValueError as error:
        raise ApiError(422, f"{text} is not a time in ISO 8601 format") from error
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def is_between_since_and_until(timestamp: datetime) -> bool:
    since, until = request.args.get("since"), request.args.get("until")
    return (not since or timestamp >= parse_time(since)) and (not until or timestamp <= parse_time(until))


def matches_query_filter(parameter: str, *values: object) -> bool:
    """Return whether the query `parameter` is absent or equals one of `values`."""
    return parameter not in request.args or request.args[parameter] in map(str, values)


def redirect_to_storage(content: bytes | None, media_type: str) -> ResponseReturnValue:
    """Redirect to a download of `content`, at the injected speed or else that of the service profile."""
    github = get_fake_github()
    injected_speed = g.injected_error and g.injected_error.download_bytes_per_second
    speed = injected_speed or github.profile.download_bytes_per_second
    return redirect(github.storage.create_download_url(content, media_type, speed, github.sample_latency_seconds()))


def get_page_size() -> int:
    return min(max(request.args.get("per_page", 30, int), 1), 100)


def build_link_header(relation: str, **changes: object) -> str:
    return f'<{request.base_url}?{urlencode({**request.args.to_dict(), **changes})}>; rel="{relation}"'


def build_paginated_response[T](
    items: Sequence[T], as_json: Callable[[T], Json], key: str | None = None, **extra_fields: object
) -> Response:
    """Return the requested page of `items` as a list or, given `key`, in an object with the total count."""
    page_size, page = get_page_size(), max(request.args.get("page", 1, int), 1)
    page_items = [as_json(item) for item in items[(page - 1) * page_size : page * page_size]]
    response = jsonify({"total_count": len(items), key: page_items, **extra_fields} if key else page_items)
    last_page = -(-len(items) // page_size)
    pages = {"next": page + 1, "last": last_page} if page < last_page else {}
    if page > 1:
        pages |= {"prev": page - 1, "first": 1}
    if pages:
        response.headers["Link"] = ", ".join(
            build_link_header(relation, page=number) for relation, number in pages.items()
        )
    return response
