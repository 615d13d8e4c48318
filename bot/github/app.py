"""Requests as the GitHub App itself: its installations and webhook deliveries."""

from datetime import datetime
from functools import cache, cached_property
from urllib.parse import parse_qsl, urlsplit

import jwt
from github import Auth
from pydantic import AliasPath, Field

from bot.github import payloads
from bot.github.connection import PAGE_SIZE, GitHubConnection, RateLimit
from bot.github.errors import GitHubClientError, GitHubNotFoundError
from bot.github.installation import InstallationConnection
from bot.github.repository import RepositoryApi
from config.environment.credentials import AppCredentials


class AppPermissions(payloads.Payload, frozen=True):
    """The permissions and events that the App requests, or that one account has approved."""

    account: str = Field("", validation_alias=AliasPath("account", "login"))
    permissions: dict[str, str]
    events: tuple[str, ...]
    suspended_at: datetime | None = None


class DeliveryAttempt(payloads.Payload, frozen=True):
    """One attempt of a webhook delivery. All attempts of a delivery share its `guid`."""

    id: int
    guid: str
    delivered_at: datetime
    redelivery: bool
    status: str
    status_code: int
    event: str
    action: str = ""

    @property
    def is_successful(self) -> bool:
        return 200 <= self.status_code < 300


class GitHubApp:
    def __init__(self, api_url: str, credentials: AppCredentials) -> None:
        self.id, self._api_url = credentials.app_id, api_url
        # PyGithub's signer would parse the key for every token, which takes much longer than signing.
        load_key = cache(lambda: jwt.Key.load(credentials.private_key, "RS256"))
        auth = Auth.AppAuth(credentials.app_id, sign_func=lambda claims: jwt.encode(claims, load_key()))
        self._api = GitHubConnection(api_url, auth.create_jwt)
        self._installations: dict[int, InstallationConnection] = {}
        self._known_repositories: set[tuple[int, str]] = set()
        self._collected_rate_limits: dict[int, RateLimit] = {}

    @cached_property
    def login(self) -> str:
        """The login under which the bot writes."""
        return f"{self._api.get('/app')['slug']}[bot]"

    def fetch_html_url(self) -> str:
        return str(self._api.get("/app")["html_url"])

    def get_repository_api(self, installation_id: int, full_name: str) -> RepositoryApi:
        if (installation_id, full_name) not in self._known_repositories:  # The cached token may predate it.
            self._get_connection(installation_id).invalidate_token()
            self._known_repositories.add((installation_id, full_name))
        return RepositoryApi(self._get_connection(installation_id), full_name)

    def fetch_installation(self, installation_id: int) -> payloads.Installation | None:
        try:
            return payloads.Installation.model_validate(self._api.get(f"/app/installations/{installation_id}"))
        except GitHubNotFoundError:
            return None

    def fetch_requested_permissions(self) -> AppPermissions:
        return AppPermissions.model_validate(self._api.get("/app"))

    def fetch_granted_permissions(self) -> list[AppPermissions]:
        return list(map(AppPermissions.model_validate, self._api.fetch_all_pages("/app/installations")))

    def fetch_delivery_page(self, cursor: str | None = None) -> tuple[list[DeliveryAttempt], str | None]:
        """Fetch a page of the delivery log, newest first, and the cursor of the next page."""
        query = {"per_page": PAGE_SIZE, "cursor": cursor} if cursor else {"per_page": PAGE_SIZE}
        response = self._api.request("GET", "/app/hook/deliveries", query)
        next_query = dict(parse_qsl(urlsplit(response.next_page_url or "").query))
        return list(map(DeliveryAttempt.model_validate, response.json())), next_query.get("cursor")

    def fetch_delivery_body(self, attempt_id: int) -> payloads.WebhookBody | None:
        """Fetch the payload of a delivery, or None if GitHub does not provide it."""
        try:
            return dict(self._api.get(f"/app/hook/deliveries/{attempt_id}")["request"]["payload"] or {}) or None
        except GitHubClientError:
            return None

    def request_redelivery(self, attempt_id: int) -> None:
        self._api.request("POST", f"/app/hook/deliveries/{attempt_id}/attempts")

    def fetch_installation_ids(self) -> list[int]:
        return [installation["id"] for installation in self._api.fetch_all_pages("/app/installations")]

    def collect_changed_rate_limits(self) -> dict[int, RateLimit]:
        """Return the rate limits that have changed since the last call, by installation id."""
        rate_limits = {key: api.rate_limit for key, api in list(self._installations.items()) if api.rate_limit}
        previous, self._collected_rate_limits = self._collected_rate_limits, rate_limits
        return {key: rate_limit for key, rate_limit in rate_limits.items() if rate_limit != previous.get(key)}

    def fetch_repositories(self, installation_id: int) -> list[payloads.Repository]:
        self._get_connection(installation_id).invalidate_token()  # It may not cover repositories added later.
        repositories = self._get_connection(installation_id).fetch_all_pages(
            "/installation/repositories", "repositories"
        )
        return [payloads.Repository.model_validate(repository) for repository in repositories]

    def _get_connection(self, installation_id: int) -> InstallationConnection:
        if installation_id not in self._installations:
            self._installations[installation_id] = InstallationConnection(self._api_url, self._api, installation_id)
        return self._installations[installation_id]
