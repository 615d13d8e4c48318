"""The Actions OIDC provider, at its Enterprise Server path."""

import json
from datetime import timedelta

import jwt
from flask import Blueprint, request
from jwt.algorithms import RSAAlgorithm

from bot.fakes.github.api.context import get_fake_github, get_request_token
from bot.fakes.github.credentials import get_app_key
from bot.fakes.github.protocol import Json, get_current_time, require_found

oidc_routes = Blueprint("identity", __name__, url_prefix="/_services/token")
KEY_ID = "fake-github"


def get_issuer_url() -> str:
    return f"{get_fake_github().url}{oidc_routes.url_prefix}"


@oidc_routes.get("/.well-known/openid-configuration")
def get_openid_configuration() -> Json:
    return {"issuer": get_issuer_url(), "jwks_uri": f"{get_issuer_url()}/.well-known/jwks"}


@oidc_routes.get("/.well-known/jwks")
def list_keys() -> Json:
    return {"keys": [json.loads(RSAAlgorithm.to_jwk(get_app_key().public_key())) | {"kid": KEY_ID, "alg": "RS256"}]}


@oidc_routes.get("/request")
def create_identity_token() -> Json:
    """Issue a job's identity token. Here ACTIONS_ID_TOKEN_REQUEST_TOKEN is the id of the job's repository."""
    repo = require_found(get_fake_github().repositories.get(int(get_request_token())))
    claims = {
        "iss": get_issuer_url(),
        "aud": request.args["audience"],
        "iat": get_current_time(),
        "exp": get_current_time() + timedelta(minutes=5),
    }
    claims |= {"repository": repo.full_name, "repository_id": str(repo.id)}
    return {"value": jwt.encode(claims, jwt.Key.load(get_app_key(), "RS256"), headers={"kid": KEY_ID})}
