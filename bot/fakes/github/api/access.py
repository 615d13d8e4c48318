"""Authentication and authorization of repository routes, and the routes for repository metadata."""

from collections.abc import Iterable
from typing import Any

from flask import Blueprint, Flask, g, request

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.api.context import get_caller, get_current_repository, get_fake_github, get_request_token
from bot.fakes.github.protocol import ApiError, Json, require_found
from bot.fakes.github.repository import Repository

metadata_routes = Blueprint("metadata", __name__)

# A blueprint is named for the App permission that its routes need, unless it is listed here.
PERMISSION_BY_BLUEPRINT = frozendict(comments="issues")
# A POST to these blueprints counts as content creation. GitHub does not document which endpoints do.
CONTENT_BLUEPRINTS = ("comments", "issues")
SSO_ERROR_MESSAGE = "Resource protected by organization SAML enforcement."


def register_repository_routes(app: Flask, blueprints: Iterable[Blueprint]) -> None:
    """Register `blueprints` under a repository's name, and under its id, to which former names redirect."""
    for name, prefix in (("by_name", "/repos/<owner>/<repo>"), ("by_id", "/repositories/<int:repository_id>")):
        scope = Blueprint(name, __name__, url_prefix=prefix)
        scope.url_value_preprocessor(_remove_repository_arguments)
        scope.before_request(_authorize_request)
        for blueprint in blueprints:
            scope.register_blueprint(blueprint)
        app.register_blueprint(scope)


def find_requested_repository() -> Repository | None:
    _, root, *segments = request.path.lower().split("/")
    if root == "repositories" and segments and segments[0].isdecimal():
        return get_fake_github().repositories.get(int(segments[0]))
    return get_fake_github().repositories.get("/".join(segments[:2])) if root == "repos" else None


def authenticate_request() -> None:
    """Identify the caller, and count the request against its rate limits."""
    g.caller = get_fake_github().credentials.authenticate_token(get_request_token())
    installation = get_caller().installation
    if installation and get_fake_github().profile.has_secondary_limits:
        creates_content = request.method == "POST" and _get_blueprint_name() in CONTENT_BLUEPRINTS
        installation.secondary_limits.admit_request(is_write=request.method != "GET", creates_content=creates_content)
        g.secondary_limits = installation.secondary_limits
        g.secondary_limits.active_request_count += 1
    get_caller().quota.consume_request()


def build_redirect_error(url: str) -> ApiError:
    status, message = (301, "Moved Permanently") if request.method == "GET" else (307, "Temporary Redirect")
    return ApiError(status, message, {"Location": url}, url=url)


def _get_blueprint_name() -> str:
    return str(request.blueprint).rpartition(".")[2]


def _remove_repository_arguments(_endpoint: str | None, values: dict[str, Any] | None) -> None:
    for name in ("owner", "repo", "repository_id"):
        (values or {}).pop(name, None)


def _authorize_request() -> None:
    authenticate_request()
    g.repo = require_found(find_requested_repository())
    if not get_caller().can_read(get_current_repository()):
        raise ApiError(404, "Not Found")
    if get_fake_github().credentials.is_blocked_by_sso(get_caller(), get_current_repository()):
        sso_url = f"{get_fake_github().url}/orgs/{get_current_repository().owner}/sso"
        raise ApiError(403, SSO_ERROR_MESSAGE, {"X-GitHub-SSO": f"required; url={sso_url}"})
    _redirect_former_name()
    permission = PERMISSION_BY_BLUEPRINT.get(_get_blueprint_name(), _get_blueprint_name())
    get_caller().require_permission(permission, "read" if request.method == "GET" else "write")
    if get_current_repository().archived and request.method != "GET":
        raise ApiError(403, "Repository was archived so is read-only.")


def _redirect_former_name() -> None:
    _, root, *segments = request.path.split("/")
    if root == "repos" and "/".join(segments[:2]).lower() != get_current_repository().full_name.lower():
        url = "/".join([get_fake_github().url, "repositories", str(get_current_repository().id), *segments[2:]])
        raise build_redirect_error(f"{url}?{request.query_string.decode()}".removesuffix("?"))


@metadata_routes.get("")
def get_repository() -> Json:
    return get_current_repository().as_json()


@metadata_routes.get("/collaborators/<login>/permission")
def get_permission(login: str) -> Json:
    permission = get_current_repository().get_permission(login)
    return {"permission": permission, "role_name": permission, "user": build_user_json(login)}
