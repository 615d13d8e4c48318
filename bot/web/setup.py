"""The setup page, which creates the App through GitHub's manifest flow."""

import hmac
import json
import logging
import re
import secrets
from contextlib import suppress
from urllib.parse import urlencode

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from itsdangerous import BadData, URLSafeTimedSerializer
from redis import RedisError

from bot.github.app import GitHubApp
from bot.github.errors import GitHubClientError, GitHubRateLimitError, GitHubUnavailableError
from bot.github.registration import AppRegistrationError, register_app
from bot.web.headers import add_security_headers
from bot.web.setup_tokens import create_setup_token_store, generate_setup_token
from config.environment.credentials import AppCredentials, save_credentials
from config.environment.reachability import is_reachable_from_github
from config.environment.settings import Settings, SettingsError
from config.manifest import MAX_APP_NAME_LENGTH, PERMISSIONS, build_app_manifest

MAX_STATE_AGE_SECONDS = 2 * 3600  # time to read the page, plus the hour that GitHub allows

logger = logging.getLogger(__name__)


def ensure_setup_token(settings: Settings) -> str:
    """Return the token, which all web processes share across restarts, or an empty string once the App exists."""
    if settings.load_credentials():
        return ""
    return create_setup_token_store(settings).get_or_set_token(default=generate_setup_token())


def create_setup_blueprint(settings: Settings, token: str) -> Blueprint:
    views = _SetupViews(settings, token)
    blueprint = Blueprint("setup", __name__, url_prefix="/setup")
    blueprint.before_request(views.reject_if_closed)
    blueprint.after_request(add_security_headers)
    blueprint.context_processor(lambda: {"settings": settings})
    blueprint.register_error_handler(
        AppRegistrationError, lambda error: _render_notice("Setup is not finished", str(error), 502)
    )
    blueprint.register_error_handler(
        SettingsError, lambda error: _render_notice("Setup is unavailable", str(error), 503)
    )
    blueprint.add_url_rule("", view_func=views.handle_start, methods=["GET", "POST"])
    blueprint.add_url_rule("/callback", view_func=views.handle_callback)
    return blueprint


class _SetupViews:
    def __init__(self, settings: Settings, token: str) -> None:
        self._settings = settings
        self._token = token
        self._app_url: str | None = None
        self._store = create_setup_token_store(settings)
        # A signed state needs no session, so any process can handle the callback.
        self._state_serializer = URLSafeTimedSerializer(token, salt="setup-state")

    def reject_if_closed(self) -> ResponseReturnValue | None:
        is_open = self._token and not self._settings.load_credentials()
        if not is_open or self._store.get_or_set_token(self._token) != self._token:
            return render_template("setup/closed.html", app_url=self._find_app_url()), 404
        return None

    def handle_start(self) -> ResponseReturnValue:
        if not hmac.compare_digest(request.args.get("token", "").encode(), self._token.encode()):
            return _render_notice(
                "This page needs its link", "Open the whole link that flakebot printed at start-up.", 403
            )
        if not is_reachable_from_github(self._settings):
            return render_template("setup/unreachable.html")
        owner = request.form.get("organization", "").strip().removeprefix(f"{self._settings.github_web_url}/")
        owner = owner.strip("@/")
        if request.method != "POST":
            return render_template("setup/start.html", is_invalid=False, organization="")
        if not re.fullmatch(r"[\w-]{0,39}", owner, re.ASCII):
            return render_template("setup/start.html", is_invalid=True, organization=owner), 400
        return self._render_review_page(owner)

    def _render_review_page(self, organization: str) -> str:
        account = f"/organizations/{organization}" if organization else ""
        query = urlencode({"state": self._state_serializer.dumps(generate_setup_token())})
        # App names are unique across GitHub. This is a suggestion, which GitHub's form lets the user change.
        name = f"flakebot-{organization or secrets.token_hex(3)}"[:MAX_APP_NAME_LENGTH]
        return render_template(
            "setup/review.html",
            action=f"{self._settings.github_web_url}{account}/settings/apps/new?{query}",
            manifest=json.dumps(build_app_manifest(name, self._settings.public_url)),
            organization=organization,
            permissions=PERMISSIONS,
        )

    def handle_callback(self) -> ResponseReturnValue:
        try:
            self._state_serializer.loads(request.args.get("state", ""), max_age=MAX_STATE_AGE_SECONDS)
        except BadData:
            return _render_notice(
                "This request is not from your setup, or too old", "Start again from the setup link.", 403
            )
        app = register_app(self._settings.github_api_url, request.args.get("code", ""))
        self._app_url = app.url
        return render_template("setup/done.html", app=app, is_saved=self._complete_setup(app.credentials))

    def _find_app_url(self) -> str | None:
        """Return the App's page, which another process may have created, so that a reload keeps the install link."""
        if not self._app_url and (credentials := self._settings.load_credentials()):
            with suppress(GitHubClientError, GitHubRateLimitError, GitHubUnavailableError):
                self._app_url = GitHubApp(self._settings.github_api_url, credentials).fetch_html_url()
        return self._app_url

    def _complete_setup(self, credentials: AppCredentials) -> bool:
        """Invalidate the token, and return whether `credentials` were saved. Never raise: GitHub sends them once."""
        try:
            self._store.replace_token(generate_setup_token())
            if not self._settings.is_distributed:
                save_credentials(self._settings.credentials_path, credentials)
                return True
        except OSError, RedisError:
            logger.exception("Could not store the result of setup, so the page shows the credentials")
        return False


def _render_notice(title: str, message: str, status: int) -> tuple[str, int]:
    return render_template("notice.html", title=title, message=message), status
