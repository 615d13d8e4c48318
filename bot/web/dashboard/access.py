"""Identifies the user, and asks GitHub which repositories they can read and write."""

import hmac
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache

from flask import abort, g, request

from bot import clock
from bot.db.engine import Session
from bot.db.models.repositories import Repository
from bot.db.queries.repositories import is_repository_public, list_installed_repositories
from bot.github.errors import GitHubClientError, GitHubRateLimitError, GitHubUnavailableError
from bot.github.users import UserApi
from bot.services.runtime import Runtime
from bot.web.dashboard.cookies import EncryptedCookie
from bot.web.public_access import find_public_repository
from config.environment.settings import Settings

ACCESS_CACHE_SECONDS = 60
NOT_FOUND_MESSAGE = "There is no such repository, or flakebot is not installed on it, or you cannot read it."
_TOKEN = re.compile(r"[\w.-]{1,2000}", re.ASCII)
_FULL_NAME = re.compile(r"[\w-]{1,100}/(?!\.\.?$)[\w.-]{1,100}", re.ASCII)
_executor = ThreadPoolExecutor(8, "access")


@dataclass(frozen=True)
class DashboardUser:
    api_url: str
    token: str = field(repr=False)
    login: str = ""  # empty for a script, which sends its own token

    @property
    def api(self) -> UserApi:
        return UserApi(self.api_url, self.token)

    @property
    def csrf_token(self) -> str:
        """A value that only the pages of this session contain."""
        return hmac.digest(self.token.encode(), b"flakebot form", "sha256").hex()

    def list_repositories(self, session: Session) -> list[Repository]:
        """Return the repositories that the user owns, or can access as a member or collaborator."""
        repository_ids = _fetch_repository_ids(self, _get_cache_period())
        return [repository for repository in list_installed_repositories(session) if repository.id in repository_ids]

    def list_readable_repositories(self, session: Session, owner: str) -> list[Repository]:
        """Return the repositories of `owner` whose code the user can read, public ones included.

        A session's token has the App's right to read code. A script's may cover only metadata, so that is checked.
        """
        repository_ids, period = _fetch_repository_ids(self, _get_cache_period()), _get_cache_period()
        prefix = f"{owner.lower()}/"
        repositories = [row for row in list_installed_repositories(session) if row.full_name.lower().startswith(prefix)]
        names = [row.full_name for row in repositories if row.private and row.id in repository_ids]
        results = _executor.map(lambda name: bool(self.login) or _can_read_code(self, name, period), names)
        readable_names = {name for name, is_readable in zip(names, results, strict=True) if is_readable}
        return [row for row in repositories if row.full_name in readable_names or is_repository_public(session, row)]

    def get_repository(self, session: Session, full_name: str, *, use_cache: bool = True) -> Repository:
        """Return the repository or abort. GitHub is asked first, so the timing does not reveal a hidden repository."""
        fetch_id = _fetch_readable_id if use_cache else _fetch_readable_id.__wrapped__
        repository_id = _FULL_NAME.fullmatch(full_name) and fetch_id(self, full_name.lower(), _get_cache_period())
        repository = session.get(Repository, repository_id) if repository_id else None
        return repository if repository and not repository.removed_at else abort(404, NOT_FOUND_MESSAGE)

    def is_writer(self, runtime: Runtime, repository: Repository) -> bool:
        """Return whether the user had write permission within the last `ACCESS_CACHE_SECONDS`."""
        return _is_writer(self, runtime, repository.installation_id, repository.full_name, _get_cache_period())


def build_session_cookie(settings: Settings) -> EncryptedCookie:
    return EncryptedCookie(settings, "session", timedelta(hours=8))  # the lifetime of GitHub's user token


def find_current_user(settings: Settings) -> DashboardUser | None:
    """Return the user of the request's token or session cookie. Basic credentials are a proxy's, and ignored."""
    if token := request.authorization and request.authorization.token:
        return DashboardUser(settings.github_api_url, token) if _TOKEN.fullmatch(token) else abort(401)
    cookie = build_session_cookie(settings).read_value()
    return DashboardUser(settings.github_api_url, **cookie) if cookie else None


def get_current_user() -> DashboardUser:
    user: DashboardUser | None = g.user
    return user or abort(401)


def get_readable_repository(settings: Settings, session: Session, full_name: str) -> Repository:
    """Return the repository if the current user, or else anyone, may read it. A revoked session counts as none."""
    try:
        if g.user:
            return get_current_user().get_repository(session, full_name)
    except GitHubClientError as error:
        if error.status != 401 or not g.user.login:
            raise
        discard_session()
    return find_public_repository(settings, session, full_name) or abort(401)


def should_show_forms(runtime: Runtime, repository: Repository) -> bool:
    """Return whether the current user is a signed-in writer. A failed check hides the forms, not the page."""
    with suppress(GitHubClientError, GitHubRateLimitError, GitHubUnavailableError):
        return bool(g.user and g.user.login and g.user.is_writer(runtime, repository))
    return False


def discard_session() -> None:
    """Continue anonymously, and have the response delete the session cookie."""
    g.has_revoked_session, g.user = bool(g.get("user") and g.user.login), None


def clear_access_cache() -> None:
    for function in (_fetch_repository_ids, _fetch_readable_id, _can_read_code, _is_writer):
        function.cache_clear()


def _get_cache_period() -> int:
    """Return a number that changes every `ACCESS_CACHE_SECONDS`. As part of a cache key, it expires the entries."""
    return int(clock.now().timestamp()) // ACCESS_CACHE_SECONDS


@lru_cache(256)
def _fetch_repository_ids(user: DashboardUser, period: int) -> frozenset[int]:
    return user.api.fetch_repository_ids()


@lru_cache(4096)
def _fetch_readable_id(user: DashboardUser, full_name: str, period: int) -> int | None:
    return user.api.fetch_readable_repository_id(full_name)


@lru_cache(4096)
def _can_read_code(user: DashboardUser, full_name: str, period: int) -> bool:
    return user.api.can_read_code(full_name)


@lru_cache(4096)
def _is_writer(user: DashboardUser, runtime: Runtime, installation_id: int, full_name: str, period: int) -> bool:
    login = user.login or user.api.fetch_login()
    return runtime.app.get_repository_api(installation_id, full_name).has_write_permission(login)
