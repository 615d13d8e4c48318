"""PyGithub's App authentication, with the fake GitHub's key."""

import jwt
from github import Auth

from bot.fakes.github.credentials import get_app_key_pem


def create_app_auth(app_id):
    """Return the authentication of `app_id`. PyGithub's own signer passes the key in a form that PyJWT deprecates."""
    key = jwt.Key.load(get_app_key_pem(), "RS256")
    return Auth.AppAuth(app_id, sign_func=lambda claims: jwt.encode(claims, key))
