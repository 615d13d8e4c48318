"""The dashboard's routes. Each page is also served as JSON, under /api."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, Flask, Response, abort, g, make_response, redirect, url_for
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from bot import clock
from bot.analytics.repositories import load_repository_status
from bot.github.errors import GitHubClientError, GitHubRateLimitError, GitHubUnavailableError
from bot.github.users import SingleSignOnRequiredError
from bot.services.context import RepositoryContext
from bot.services.runtime import Runtime
from bot.web.dashboard import views
from bot.web.dashboard.access import (
    build_session_cookie,
    find_current_user,
    get_current_user,
    get_readable_repository,
    should_show_forms,
)
from bot.web.dashboard.anonymous import redact_repository_status
from bot.web.dashboard.charts import compute_axis_ticks
from bot.web.dashboard.filters import TEMPLATE_FILTERS, build_page_url
from bot.web.dashboard.forms import (
    FORM_HANDLERS,
    MAX_REASON_LENGTH,
    submit_form,
    suggest_quarantine_days,
    verify_csrf_token,
)
from bot.web.dashboard.responses import render_error, render_github_error, render_page, render_single_sign_on_error
from bot.web.dashboard.sign_in import create_sign_in_blueprint
from bot.web.headers import add_security_headers
from config.repository.settings import MAX_QUARANTINE_DAYS

type RepositoryView = Callable[..., views.TemplateContext]

API_PREFIX = "/api/repos"
# The path below /OWNER/REPO and the view of each endpoint, whose name is also its template's.
REPOSITORY_PAGES = frozendict[str, tuple[str, RepositoryView]](
    overview=("", views.get_overview_page),
    flakes=("/flakes", views.get_flakes_page),
    flake=("/flakes/<int:flake_id>", views.get_flake_page),
    flake_events=("/flakes/<int:flake_id>/activity", views.get_flake_events_page),
    activity=("/activity", views.get_activity_page),
    settings=("/settings", views.get_settings_page),
)


def register_dashboard(app: Flask, runtime: Runtime, notify_workers: Callable[[], None]) -> None:
    app.jinja_env.undefined = StrictUndefined
    app.jinja_env.filters |= TEMPLATE_FILTERS
    app.jinja_env.globals |= {
        "compute_axis_ticks": compute_axis_ticks,
        "build_page_url": build_page_url,
        "settings": runtime.settings,
        "MAX_QUARANTINE_DAYS": MAX_QUARANTINE_DAYS,
        "MAX_REASON_LENGTH": MAX_REASON_LENGTH,
    }
    app.register_error_handler(404, render_error)
    for blueprint in (create_sign_in_blueprint(runtime.settings), _create_pages_blueprint(runtime, notify_workers)):
        blueprint.after_request(add_security_headers)
        blueprint.register_error_handler(HTTPException, render_error)
        blueprint.register_error_handler(SingleSignOnRequiredError, render_single_sign_on_error)
        for error in (GitHubClientError, GitHubRateLimitError, GitHubUnavailableError):
            blueprint.register_error_handler(error, render_github_error)
        app.register_blueprint(blueprint)


def _create_pages_blueprint(runtime: Runtime, notify_workers: Callable[[], None]) -> Blueprint:
    blueprint = Blueprint("dashboard", __name__)

    @blueprint.before_request
    def identify_user() -> None:
        if not runtime.settings.load_credentials():
            abort(503, "flakebot is not set up yet. Open the link that it printed at start-up.")
        g.user = find_current_user(runtime.settings)

    @blueprint.after_request
    def delete_revoked_session(response: Response) -> Response:
        if g.get("has_revoked_session"):
            build_session_cookie(runtime.settings).delete_value(response)
        return response

    @blueprint.get(API_PREFIX, endpoint="repositories_json")
    @blueprint.get("/", endpoint="repositories")
    def show_repositories() -> Response:
        with runtime.session_factory() as session:
            return render_page("repositories", views.get_repositories_page(session))

    @blueprint.get("/api/orgs/<owner>", endpoint="organization_json", strict_slashes=False)
    @blueprint.get("/orgs/<owner>", endpoint="organization", strict_slashes=False)
    def show_organization(owner: str) -> Response:
        with runtime.session_factory() as session:
            return render_page("organization", views.get_organization_page(session, owner))

    @blueprint.post(f"/<owner>/<name>/flakes/<int:flake_id>/<any{tuple(FORM_HANDLERS)}:command>")
    def change_flake(owner: str, name: str, flake_id: int, command: str) -> Response:
        user = get_current_user()
        verify_csrf_token(user)
        with runtime.session_factory() as session:
            context = RepositoryContext(
                runtime, session, user.get_repository(session, f"{owner}/{name}", use_cache=False)
            )
            submit_form(context, views.get_failure_group(context, flake_id), command, user.login)
        notify_workers()
        return make_response(redirect(url_for(".flake", owner=owner, name=name, flake_id=flake_id), 303))

    for endpoint, (path, view) in REPOSITORY_PAGES.items():
        show_page = partial(_show_repository_page, runtime, endpoint, view)
        blueprint.add_url_rule(f"/<owner>/<name>{path}", endpoint, show_page, strict_slashes=False)
        blueprint.add_url_rule(
            f"{API_PREFIX}/<owner>/<name>{path}", f"{endpoint}_json", show_page, strict_slashes=False
        )
    show_pulls = partial(_show_repository_page, runtime, "", views.get_pull_requests_page)
    blueprint.add_url_rule(f"{API_PREFIX}/<owner>/<name>/pulls", "pulls_json", show_pulls)
    return blueprint


def _show_repository_page(
    runtime: Runtime, template: str, view: RepositoryView, /, owner: str, name: str, **path_values: int
) -> Response:
    with runtime.session_factory() as session:
        repository = get_readable_repository(runtime.settings, session, f"{owner}/{name}")
        status = load_repository_status(session, repository, clock.now())
        g.repository_status = status if g.user else redact_repository_status(status)
        context = RepositoryContext(runtime, session, repository)
        return render_page(
            template,
            {"repository": g.repository_status} | view(context, **path_values),
            should_show_forms=partial(should_show_forms, runtime, repository),
            suggest_quarantine_days=partial(suggest_quarantine_days, context),
        )
