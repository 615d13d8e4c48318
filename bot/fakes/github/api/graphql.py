"""The GraphQL queries that the bot makes, each for one field of an issue."""

from flask import Blueprint, request

from bot.fakes.github.api.access import authenticate_request
from bot.fakes.github.api.context import get_caller, get_fake_github
from bot.fakes.github.protocol import ApiError, Json, format_optional_timestamp

graphql_routes = Blueprint("graphql", __name__)


@graphql_routes.post("/graphql")
def execute_query() -> Json:
    authenticate_request()
    text, variables = request.get_json()["query"], request.get_json()["variables"]
    if not (field := next((name for name in ("lastEditedAt", "duplicateOf") if name in text), None)):
        raise ApiError(501, "The fake GitHub does not implement this query")
    repo = get_fake_github().repositories.get(f"{variables['owner']}/{variables['name']}".lower())
    issue = repo.issues_by_number.get(variables["number"]) if repo and get_caller().can_read(repo) else None
    if not issue or not issue.is_in_repository:
        return {"data": None, "errors": [{"type": "NOT_FOUND", "message": "Could not resolve to an Issue"}]}
    duplicate_of = issue.duplicate_of and {"number": issue.duplicate_of.number, "url": issue.duplicate_of.html_url}
    fields = {"lastEditedAt": format_optional_timestamp(issue.edited_at), "duplicateOf": duplicate_of}
    return {"data": {"repository": {"issue": {field: fields[field]}}}}
