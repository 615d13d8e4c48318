"""Signs users in and out with GitHub's OAuth web flow."""

import hmac
import re
import secrets
from datetime import timedelta

from flask import Blueprint, Response, abort, make_response, redirect, request, url_for

from bot.domain.digests import compute_digest
from bot.github.errors import GitHubClientError
from bot.github.users import OAuthClient, UserApi
from bot.web.dashboard.access import build_session_cookie, clear_access_cache
from bot.web.dashboard.cookies import EncryptedCookie
from config.environment.settings import Settings

# Browsers read a backslash as a slash and skip tabs, either of which could make a path into another host.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,1000}")
_AUTHORIZATION_ERRORS = frozendict(
    access_denied="The sign-in was not approved on GitHub.",
    redirect_uri_mismatch="The App's callback URLs on GitHub must include PUBLIC_URL/login/callback.",
    application_suspended="GitHub has suspended the App.",
)


def create_sign_in_blueprint(settings: Settings) -> Blueprint:
    blueprint = Blueprint("sign_in", __name__)
    session_cookie = build_session_cookie(settings)

    @blueprint.get("/login", endpoint="start")
    def start_sign_in() -> Response:
        state, verifier, next_path = secrets.token_urlsafe(24), secrets.token_urlsafe(48), request.args.get("next", "")
        response = make_response(redirect(_create_oauth_client(settings).build_authorization_url(state, verifier)))
        _build_attempt_cookie(settings, state).write_value(
            response, state=state, verifier=verifier, next=next_path if _LOCAL_PATH.fullmatch(next_path) else "/"
        )
        return response

    @blueprint.get("/login/callback", endpoint="finish")
    def finish_sign_in() -> Response:
        state = request.args.get("state", "")
        attempt_cookie = _build_attempt_cookie(settings, state)
        attempt = attempt_cookie.read_value()
        if not attempt or not hmac.compare_digest(attempt["state"].encode(), state.encode()):
            abort(400, "This sign-in was not started in this browser, or it took too long.")
        if "code" not in request.args:
            error_name = request.args.get("error", "access_denied")
            abort(403, _AUTHORIZATION_ERRORS.get(error_name, "GitHub did not authorize the sign-in."))
        try:
            token = _create_oauth_client(settings).fetch_access_token(request.args["code"], attempt["verifier"])
        except GitHubClientError as error:
            abort(403, f"GitHub refused the sign-in: {error}")
        response = make_response(redirect(request.script_root + attempt["next"]))
        attempt_cookie.delete_value(response)
        session_cookie.write_value(response, login=UserApi(settings.github_api_url, token).fetch_login(), token=token)
        return response

    @blueprint.post("/logout", endpoint="sign_out")
    def sign_out() -> Response:
        """Revoke the session's token. A cross-site request has no cookie, and so has no effect."""
        response = make_response(redirect(url_for("dashboard.repositories"), 303))
        if cookie := session_cookie.read_value():
            _create_oauth_client(settings).revoke_token(cookie["token"])
            clear_access_cache()
            session_cookie.delete_value(response)
        return response

    return blueprint


def _build_attempt_cookie(settings: Settings, state: str) -> EncryptedCookie:
    """Return a cookie that is named after `state`, so that sign-ins in several tabs do not overwrite each other."""
    return EncryptedCookie(settings, f"sign-in-{compute_digest(state)[:8]}", timedelta(minutes=15))


def _create_oauth_client(settings: Settings) -> OAuthClient:
    credentials = settings.load_credentials()
    if not credentials or not credentials.client_id or not credentials.client_secret:
        abort(503, "Nobody can sign in until GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET are set to the App's.")
    return OAuthClient(settings, credentials.client_id, credentials.client_secret)
