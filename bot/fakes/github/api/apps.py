"""The App itself: its creation from a manifest, its installations and its deliveries."""

import itertools
import json
import math
import secrets
from datetime import timedelta
from urllib.parse import urlencode

from flask import Blueprint, jsonify, redirect, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.accounts import build_app_json, build_user_json
from bot.fakes.github.api.access import authenticate_request
from bot.fakes.github.api.context import (
    build_link_header,
    build_paginated_response,
    get_caller,
    get_fake_github,
    get_page_size,
    get_request_token,
)
from bot.fakes.github.installations import DEFAULT_PERMISSIONS
from bot.fakes.github.protocol import (
    ApiError,
    Json,
    format_optional_timestamp,
    get_current_time,
    require_found,
    validate_length,
)
from bot.fakes.github.webhooks import MANDATORY_EVENTS

setup_routes = Blueprint("setup", __name__)
app_routes = Blueprint("app", __name__, url_prefix="/app")

REDELIVERY_WINDOW = timedelta(days=3)


@setup_routes.post("/settings/apps/new")
@setup_routes.post("/organizations/<organization>/settings/apps/new")
def accept_manifest(organization: str | None = None) -> ResponseReturnValue:
    """Simulate the page on which a user confirms the new App, and always confirm it."""
    manifest, code = json.loads(request.form["manifest"]), secrets.token_hex(20)
    validate_length("Integration", "name", manifest.get("name"), 34)
    if "url" not in manifest or MANDATORY_EVENTS & set(manifest.get("default_events", [])):
        raise ApiError(422, "Invalid GitHub App configuration")
    get_fake_github().manifests[code] = manifest
    return redirect(f"{manifest['redirect_url']}?{urlencode({'code': code, **request.args.to_dict()})}")


@setup_routes.post("/app-manifests/<code>/conversions")
def convert_manifest(code: str) -> ResponseReturnValue:
    require_found(get_fake_github().manifests.pop(code, None))
    keys = {"pem": get_fake_github().private_key, "webhook_secret": get_fake_github().webhook_secret}
    return get_app() | keys | {"client_secret": get_fake_github().client_secret}, 201


@setup_routes.get("/installation/repositories")
def list_installed_repositories() -> ResponseReturnValue:
    authenticate_request()
    installation = get_caller().installation
    if installation is None:
        raise ApiError(403, "You must authenticate with an installation access token")
    return build_paginated_response(installation.repositories, lambda repo: repo.as_json(), "repositories")


@app_routes.before_request
def require_jwt() -> None:
    get_fake_github().credentials.verify_app_jwt(get_request_token())


@app_routes.get("")
def get_app() -> Json:
    github = get_fake_github()
    grants = {"permissions": dict(DEFAULT_PERMISSIONS), "events": sorted(github.webhooks.events)}
    return build_app_json(github.slug) | grants | {"client_id": github.client_id, "owner": build_user_json("owner")}


@app_routes.get("/installations")
def list_installations() -> ResponseReturnValue:
    return build_paginated_response(
        list(get_fake_github().installations.values()), lambda installation: installation.as_json()
    )


@app_routes.get("/installations/<int:installation_id>")
def get_installation(installation_id: int) -> ResponseReturnValue:
    return require_found(get_fake_github().installations.get(installation_id)).as_json()


@app_routes.post("/installations/<int:installation_id>/access_tokens")
def create_token(installation_id: int) -> ResponseReturnValue:
    installation = require_found(get_fake_github().installations.get(installation_id))
    token, expires_at = get_fake_github().credentials.create_installation_token(installation)
    return {
        "token": token,
        "expires_at": format_optional_timestamp(expires_at),
        "permissions": installation.permissions,
    }, 201


@app_routes.get("/hook/deliveries")
def list_deliveries() -> ResponseReturnValue:
    cursor, page_size = request.args.get("cursor", math.inf, int), get_page_size()
    oldest = get_current_time() - REDELIVERY_WINDOW
    listed = (
        delivery
        for delivery in reversed(get_fake_github().webhooks.deliveries.values())
        if delivery.status_code is not None and delivery.delivered_at >= oldest and delivery.id <= cursor
    )
    page = list(itertools.islice(listed, page_size + 1))
    response = jsonify([delivery.as_json() for delivery in page[:page_size]])
    if len(page) > page_size:
        response.headers["Link"] = build_link_header("next", cursor=page[page_size].id)
    return response


@app_routes.get("/hook/deliveries/<int:delivery_id>")
def get_delivery(delivery_id: int) -> ResponseReturnValue:
    delivery = require_found(get_fake_github().webhooks.deliveries.get(delivery_id))
    return delivery.as_json() | {"request": {"headers": {}, "payload": delivery.payload}}


@app_routes.post("/hook/deliveries/<int:delivery_id>/attempts")
def redeliver_webhook(delivery_id: int) -> ResponseReturnValue:
    get_fake_github().webhooks.resend_delivery(require_found(get_fake_github().webhooks.deliveries.get(delivery_id)))
    return {}, 202
