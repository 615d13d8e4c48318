"""The identity tokens that GitHub Actions gives to jobs."""

from functools import cache
from urllib.parse import urlsplit

import jwt
import requests

from bot.github.connection import TIMEOUT_SECONDS
from bot.github.errors import GitHubUnavailableError


def verify_oidc_token(token: str, github_web_url: str, audience: str) -> int | None:
    """Return the repository id in `token`, or None unless GitHub signed it for `audience` and it is unexpired."""
    issuer = _build_issuer_url(github_web_url)
    try:
        jwt.get_unverified_header(token)
        key = _create_jwks_client(issuer).get_signing_key_from_jwt(token)
        required_claims = ["exp", "repository_id"]
        claims = jwt.decode(
            token, key, ["RS256"], {"require": required_claims}, audience=audience, issuer=issuer, leeway=60
        )
    except (requests.RequestException, jwt.PyJWKClientConnectionError) as error:
        raise GitHubUnavailableError("GitHub's signing keys cannot be fetched") from error
    except jwt.PyJWTError:
        return None
    return int(claims["repository_id"])


def _build_issuer_url(web_url: str) -> str:
    host = urlsplit(web_url).netloc
    if host == "github.com":
        return "https://token.actions.githubusercontent.com"
    return f"https://token.actions.{host}" if host.endswith(".ghe.com") else f"{web_url}/_services/token"


@cache
def _create_jwks_client(issuer: str) -> jwt.PyJWKClient:
    discovery = requests.get(f"{issuer}/.well-known/openid-configuration", timeout=TIMEOUT_SECONDS)
    discovery.raise_for_status()
    return jwt.PyJWKClient(discovery.json()["jwks_uri"], timeout=TIMEOUT_SECONDS)
