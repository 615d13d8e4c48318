"""Renders a view's values or an error, as JSON under /api and as HTML elsewhere."""

from flask import Response, g, make_response, redirect, render_template, request
from pydantic_core import to_json
from werkzeug.exceptions import Forbidden, HTTPException, ServiceUnavailable, Unauthorized

from bot.analytics.pagination import Page
from bot.analytics.serialization import serialize_value
from bot.github.errors import GitHubClientError, GitHubRateLimitError
from bot.github.users import SingleSignOnRequiredError
from bot.web.dashboard.access import discard_session
from bot.web.dashboard.filters import build_page_url
from bot.web.dashboard.parameters import InvalidLookupError
from bot.web.dashboard.views import TemplateContext
from bot.web.headers import add_security_headers


def render_page(template: str, values: TemplateContext, **html_values: object) -> Response:
    """Render `values`. A browser that asks for a page past the last one is redirected to the last one."""
    page = next((value for value in values.values() if isinstance(value, Page)), None)
    if _is_api_request():
        response = Response(to_json(serialize_value(values)), mimetype="application/json")
        if page and page.has_next:
            response.headers["Link"] = f'<{build_page_url(page=page.page + 1)}>; rel="next"'
        return response
    if page and page.page > page.last_page:
        return make_response(redirect(build_page_url(page=page.last_page)))
    return make_response(render_template(f"dashboard/{template}.html", **values, **html_values))


def render_error(error: HTTPException) -> Response:
    message, template = error.description, "error"
    if error.code == 401:
        message, template = "This needs a GitHub token: `Authorization: Bearer TOKEN`.", "sign_in"
    elif isinstance(error, InvalidLookupError):
        template = "lookup_error"
    if _is_api_request():
        response = make_response({"error": message}, error.code)
    else:
        values = {"title": error.name.capitalize(), "message": message, "repository": g.get("repository_status")}
        response = make_response(render_template(f"dashboard/{template}.html", **values), error.code)
    if error.code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return add_security_headers(response)


def render_github_error(error: Exception) -> Response:
    if isinstance(error, GitHubClientError) and error.status == 401:
        discard_session()
        return render_error(Unauthorized())
    if isinstance(error, GitHubClientError):
        return render_error(Forbidden(f"GitHub refused: {error}"))
    reason = f"you are {error}" if isinstance(error, GitHubRateLimitError) else "it is not answering"
    return render_error(ServiceUnavailable(f"GitHub must say what you may see, and {reason}. Try again later."))


def render_single_sign_on_error(error: SingleSignOnRequiredError) -> Response:
    if _is_api_request():
        return render_error(Forbidden(f"{error}. Authorize the token for it on GitHub."))
    return make_response(render_template("dashboard/single_sign_on.html", organization=error.organization), 403)


def _is_api_request() -> bool:
    return request.path.startswith("/api/")
