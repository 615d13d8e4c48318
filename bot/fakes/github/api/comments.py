"""Comments on issues and pull requests, and reactions to them."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from bot.fakes.github.api.context import (
    build_paginated_response,
    get_caller,
    get_current_repository,
    is_between_since_and_until,
    parse_request_body,
)
from bot.fakes.github.api.issues import get_issue_or_abort
from bot.fakes.github.comments import Comment
from bot.fakes.github.protocol import require_found

comment_routes = Blueprint("comments", __name__, url_prefix="/issues")


@comment_routes.get("/comments")
def list_all_comments() -> ResponseReturnValue:
    comments = [comment for comment in get_current_repository().comments.values() if comment.issue.is_in_repository]
    return _build_comment_page(comments)


@comment_routes.get("/<int:number>/comments")
def list_comments(number: int) -> ResponseReturnValue:
    return _build_comment_page(get_issue_or_abort(number).comments)


@comment_routes.post("/<int:number>/comments")
def create_comment(number: int) -> ResponseReturnValue:
    return get_issue_or_abort(number).add_comment(get_caller().login, parse_request_body("body")["body"]).as_json(), 201


@comment_routes.get("/comments/<int:comment_id>")
def get_comment(comment_id: int) -> ResponseReturnValue:
    return _get_comment(comment_id).as_json()


@comment_routes.patch("/comments/<int:comment_id>")
def update_comment(comment_id: int) -> ResponseReturnValue:
    _get_comment(comment_id).edit_text(parse_request_body("body")["body"], get_caller().login)
    return get_comment(comment_id)


@comment_routes.delete("/comments/<int:comment_id>")
def delete_comment(comment_id: int) -> ResponseReturnValue:
    _get_comment(comment_id).delete_comment(get_caller().login)
    return "", 204


@comment_routes.get("/comments/<int:comment_id>/reactions")
def list_reactions(comment_id: int) -> ResponseReturnValue:
    comment = _get_comment(comment_id)
    return build_paginated_response(list(comment.reaction_ids), lambda reaction: comment.build_reaction_json(*reaction))


@comment_routes.post("/comments/<int:comment_id>/reactions")
def create_reaction(comment_id: int) -> ResponseReturnValue:
    comment, reaction = _get_comment(comment_id), (get_caller().login, parse_request_body("content")["content"])
    status = 200 if reaction in comment.reaction_ids else 201
    comment.add_reaction(*reaction)
    return comment.build_reaction_json(*reaction), status


def _build_comment_page(comments: list[Comment]) -> ResponseReturnValue:
    matching = [comment for comment in comments if is_between_since_and_until(comment.updated_at)]
    return build_paginated_response(matching, Comment.as_json)


def _get_comment(comment_id: int) -> Comment:
    comment = get_current_repository().comments.get(comment_id)
    return require_found(comment if comment and comment.issue.is_in_repository else None)
