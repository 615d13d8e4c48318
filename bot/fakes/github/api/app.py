"""The pipeline of every request: error injection, locking, recording, ETags and latency."""

import time
from functools import cache
from wsgiref.types import WSGIApplication

from flask import Flask, Response, g, jsonify, request
from werkzeug.exceptions import HTTPException

from bot.fakes.github.api.access import find_requested_repository, metadata_routes, register_repository_routes
from bot.fakes.github.api.actions import actions_routes
from bot.fakes.github.api.apps import app_routes, setup_routes
from bot.fakes.github.api.checks import check_routes
from bot.fakes.github.api.comments import comment_routes
from bot.fakes.github.api.contents import content_routes
from bot.fakes.github.api.graphql import graphql_routes
from bot.fakes.github.api.issues import issue_routes
from bot.fakes.github.api.oauth import oauth_routes
from bot.fakes.github.api.oidc import oidc_routes
from bot.fakes.github.api.pull_requests import pull_request_routes
from bot.fakes.github.locking import STATE_LOCK
from bot.fakes.github.protocol import ApiError, RecordedRequest
from bot.fakes.github.state import GitHubState


class FakeGitHubApp(Flask):
    def full_dispatch_request(self) -> Response:
        g.github = github = request.environ["fake_github"]
        g.injected_error = injected = github.error_injector.consume_matching_error(
            f"{request.method} {request.path}", request.args.get("per_page", 0, int)
        )
        error = injected.error if injected else None
        with STATE_LOCK:
            if error is None or injected.after_write:
                response = super().full_dispatch_request()
            if error:
                response = _build_error_response(error)
            _record_request(response)
        if delay_seconds := github.sample_latency_seconds() + (injected.delay_seconds if injected else 0):
            time.sleep(delay_seconds)
        if "secondary_limits" in g:
            with STATE_LOCK:
                g.secondary_limits.active_request_count -= 1
        return response


def create_github_api(github: GitHubState) -> WSGIApplication:
    """Return the WSGI app that serves `github`."""
    return lambda environ, start_response: get_flask_app()(environ | {"fake_github": github}, start_response)


@cache
def get_flask_app() -> Flask:
    """Return the Flask app that all fakes in the process share, because compiling its routes is slow."""
    app = FakeGitHubApp(__name__, static_folder=None)
    app.register_error_handler(ApiError, _build_error_response)
    app.register_error_handler(HTTPException, _handle_http_exception)
    app.after_request(_add_etag_and_rate_limit)
    app.register_blueprint(setup_routes)
    app.register_blueprint(app_routes)
    app.register_blueprint(oidc_routes)
    app.register_blueprint(oauth_routes)
    app.register_blueprint(graphql_routes)
    register_repository_routes(
        app,
        [
            metadata_routes,
            actions_routes,
            check_routes,
            comment_routes,
            content_routes,
            issue_routes,
            pull_request_routes,
        ],
    )
    return app


def _record_request(response: Response) -> None:
    body = request.get_json(force=True, silent=True)
    record = RecordedRequest(request.method, request.path, response.status_code, request.args.to_dict(), body)
    g.github.requests.append(record)
    if repo := find_requested_repository():
        repo.requests.append(record)


def _build_error_response(error: ApiError) -> Response:
    response = jsonify(error.body)
    response.status_code = error.status
    response.headers.update(error.headers)
    return response


def _handle_http_exception(error: HTTPException) -> Response:
    return _build_error_response(ApiError(500, "Server Error") if error.code == 500 else ApiError(404, "Not Found"))


def _add_etag_and_rate_limit(response: Response) -> Response:
    if "caller" not in g:
        return response
    if request.method == "GET" and response.status_code == 200:
        response.add_etag()
        if response.make_conditional(request).status_code == 304:
            g.caller.quota.used -= 1
    response.headers.update(g.caller.quota.build_headers())
    return response
