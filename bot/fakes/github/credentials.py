"""Issues tokens, and resolves an Authorization header to its caller."""

import functools
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.fakes.github.base import GitHubBase
from bot.fakes.github.installations import Installation
from bot.fakes.github.protocol import ApiError, get_current_time
from bot.fakes.github.rate_limits import Quota
from bot.fakes.github.repository_base import RepositoryBase

MAX_JWT_LIFETIME_SECONDS = 600


@functools.cache
def get_app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def get_app_key_pem() -> str:
    encoding, key_format = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return get_app_key().private_bytes(encoding, key_format, serialization.NoEncryption()).decode()


@dataclass(frozen=True)
class Caller:
    login: str
    quota: Quota
    installation: Installation | None = None
    expires_at: datetime | None = None
    sso_organizations: frozenset[str] = frozenset()  # those with an active SAML session when the token was created

    def can_read(self, repo: RepositoryBase) -> bool:
        if self.installation:
            return repo.installation is self.installation
        return repo.get_permission(self.login) != "none"

    def require_permission(self, permission: str, level: str) -> None:
        if self.installation and self.installation.permissions.get(permission) not in (level, "write"):
            raise ApiError(403, "Resource not accessible by integration")


class CredentialStore:
    def __init__(self, github: GitHubBase) -> None:
        self._github = github
        self._callers: dict[str, Caller] = {}
        self.pending_authorizations: dict[str, dict[str, str]] = {}  # OAuth request parameters by one-time code.
        self.app_members: set[str] | None = None  # who may authorize a private App; None for a public App
        self.denying_logins: set[str] = set()  # who cancels on the consent page
        self.sso_sessions: dict[str, set[str]] = {}  # by organization that enforces SAML: the logins with a session

    def create_installation_token(self, installation: Installation) -> tuple[str, datetime]:
        _reject_if_suspended(installation)
        token = f"ghs_{self._github.app_id}_{secrets.token_urlsafe(300)}"
        expires_at = get_current_time() + timedelta(hours=1)
        self._callers[token] = Caller(self._github.bot_login, installation.quota, installation, expires_at)
        return token, expires_at

    def create_personal_token(self, login: str) -> str:
        token = f"ghp_{secrets.token_hex(18)}"
        self._callers[token] = Caller(login, Quota(), sso_organizations=self._list_sso_sessions(login))
        return token

    def create_user_token(self, login: str) -> str:
        token = f"ghu_{secrets.token_hex(18)}"
        expires_at = get_current_time() + timedelta(hours=8)
        self._callers[token] = Caller(login, Quota(), None, expires_at, self._list_sso_sessions(login))
        return token

    def revoke_token(self, token: str) -> None:
        self._callers.pop(token, None)

    def revoke_authorization(self, login: str) -> None:
        """Revoke the App's user tokens of `login`, as that user can in their settings."""
        for token, caller in list(self._callers.items()):
            if token.startswith("ghu_") and caller.login == login:
                self.revoke_token(token)

    def is_blocked_by_sso(self, caller: Caller, repo: RepositoryBase) -> bool:
        is_enforced = repo.owner in self.sso_sessions and caller.login in repo.collaborators
        return is_enforced and repo.owner not in caller.sso_organizations

    def authenticate_token(self, token: str) -> Caller:
        caller = self._callers.get(token)
        if caller is None or self._is_expired(caller):
            raise ApiError(401, "Bad credentials" if token else "Requires authentication")
        if caller.installation:
            _reject_if_suspended(caller.installation)
        return caller

    def verify_app_jwt(self, token: str) -> None:
        try:
            claims = jwt.decode(
                token, jwt.Key.load(get_app_key().public_key(), "RS256"), options={"require": ["iat", "exp", "iss"]}
            )
        except jwt.PyJWTError as error:
            raise ApiError(401, "A JSON web token could not be decoded") from error
        if str(claims["iss"]) not in (str(self._github.app_id), self._github.client_id):
            raise ApiError(401, "Integration not found")
        if claims["exp"] > get_current_time().timestamp() + MAX_JWT_LIFETIME_SECONDS:
            raise ApiError(401, "'Expiration time' claim ('exp') is too far in the future")

    def _list_sso_sessions(self, login: str) -> frozenset[str]:
        return frozenset(organization for organization, logins in self.sso_sessions.items() if login in logins)

    def _is_expired(self, caller: Caller) -> bool:
        installations = self._github.get_index(Installation)
        is_uninstalled = caller.installation is not None and caller.installation.id not in installations
        return is_uninstalled or (caller.expires_at is not None and caller.expires_at <= get_current_time())


def _reject_if_suspended(installation: Installation) -> None:
    if installation.suspended_at:
        raise ApiError(403, "This installation has been suspended")
