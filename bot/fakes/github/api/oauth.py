"""The App's OAuth flow, and the routes that describe the authenticated user."""

import hashlib
import secrets
from base64 import urlsafe_b64encode
from urllib.parse import urlencode

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.api.access import authenticate_request
from bot.fakes.github.api.context import build_paginated_response, get_caller, get_fake_github, parse_request_body
from bot.fakes.github.protocol import ApiError

oauth_routes = Blueprint("oauth", __name__)

DEFAULT_LOGIN = "maintainer"


@oauth_routes.get("/login/oauth/authorize")
def authorize_user() -> ResponseReturnValue:
    """Simulate the consent page. The query parameter `login` names the user.

    A private App does not exist for a user outside its organization, who is never redirected back.
    """
    credentials, parameters = get_fake_github().credentials, {"login": DEFAULT_LOGIN} | request.args.to_dict()
    is_visible = credentials.app_members is None or parameters["login"] in credentials.app_members
    if parameters.get("client_id") != get_fake_github().client_id or not is_visible:
        raise ApiError(404, "Not Found")
    if parameters["login"] in credentials.denying_logins:
        result = {"error": "access_denied", "error_description": "The user has denied your application access."}
    else:
        result = {"code": secrets.token_hex(10)}
        credentials.pending_authorizations[result["code"]] = parameters
    return redirect(f"{parameters['redirect_uri']}?{urlencode(result | {'state': parameters.get('state', '')})}")


@oauth_routes.post("/login/oauth/access_token")
def exchange_code() -> ResponseReturnValue:
    """Exchange a one-time code for a user token. As on GitHub, an error has status 200."""
    github, form = get_fake_github(), request.form
    if (form.get("client_id"), form.get("client_secret")) != (github.client_id, github.client_secret):
        return _build_oauth_error(
            "incorrect_client_credentials", "The client_id and/or client_secret passed are incorrect."
        )
    parameters = github.credentials.pending_authorizations.pop(form.get("code", ""), None)
    challenge = urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest()).rstrip(b"=").decode()
    if not parameters or parameters.get("code_challenge", challenge) != challenge:
        return _build_oauth_error("bad_verification_code", "The code passed is incorrect or expired.")
    token = github.credentials.create_user_token(parameters["login"])
    return {"access_token": token, "token_type": "bearer", "scope": ""}


@oauth_routes.delete("/applications/<client_id>/token")
def revoke_token(client_id: str) -> ResponseReturnValue:
    authorization = request.authorization
    if not authorization or (authorization.username, authorization.password) != (
        client_id,
        get_fake_github().client_secret,
    ):
        raise ApiError(404, "Not Found")
    get_fake_github().credentials.revoke_token(parse_request_body("access_token")["access_token"])
    return "", 204


@oauth_routes.get("/user")
def get_user() -> ResponseReturnValue:
    return build_user_json(_authenticate_user())


@oauth_routes.get("/user/repos")
def list_user_repositories() -> ResponseReturnValue:
    login = _authenticate_user()
    repositories = (
        repo
        for repo in dict.fromkeys(get_fake_github().repositories.values())
        if login in repo.collaborators and not get_fake_github().credentials.is_blocked_by_sso(get_caller(), repo)
    )
    return build_paginated_response(list(repositories), lambda repo: repo.as_json())


def _authenticate_user() -> str:
    authenticate_request()
    if get_caller().installation:
        raise ApiError(403, "Resource not accessible by integration")
    return get_caller().login


def _build_oauth_error(name: str, description: str) -> ResponseReturnValue:
    return {"error": name, "error_description": description}
